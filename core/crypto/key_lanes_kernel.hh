// The hand-written kernel of key_lanes.hh. Like cmac_lanes.hh, whose steps it uses, it is compiled once for
// each instruction set, after the including file has defined Vector, its operations and KERNEL.
#pragma once

#include <algorithm>

#include "core/crypto/key_lanes_cmac.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

// All ones in the lanes that `holds` for.
template <typename Holds>
KERNEL Vector lanes_where(Holds holds) {
  static constexpr int64_t kMasks[2][2] = {{0, 0}, {-1, -1}};
  return gather([&](size_t i) { return kMasks[holds(i)]; });
}
KERNEL inline Vector select(Vector mask, Vector yes, Vector no) { return no ^ ((yes ^ no) & mask); }

// One block in a register: a second would cost a load for its round key all the same, and loads set the pace.
template <size_t N>
KERNEL void encrypt_lanes(const ExpandedKey* const* keys, const uint64_t* numbers, Block* blocks) {
  auto key = [=](size_t i, size_t round) {
    return reinterpret_cast<const __m128i*>(keys[numbers[i]]->rounds)[round];
  };
  auto* places = reinterpret_cast<__m128i*>(blocks);
  __m128i state[N];
  for (size_t i = 0; i < N; i++) state[i] = settled(places[i] ^ key(i, 0));
#pragma GCC unroll 9
  for (size_t round = 1; round < kRounds; round++) {
    for (size_t i = 0; i < N; i++) state[i] = settled(_mm_aesenc_si128(state[i], key(i, round)));
  }
  for (size_t i = 0; i < N; i++) places[i] = _mm_aesenclast_si128(state[i], key(i, kRounds));
}

template <size_t N, bool kAnyLonger>
[[gnu::flatten]] KERNEL void cbc_mac_lanes(Block* keys, const Block* first, const Block* second,
                                           uint32_t longer) {
  constexpr size_t kGroup = KeySchedule<N>::kGroup, kSide = kAnyLonger ? std::min(N, kBusyChains) : kGroup;
  KeySchedule<N> schedule([=](size_t v) KERNEL { return load_vector(keys + v * kWidth); });
#pragma GCC unroll 1
  for (size_t at = 0; at < N; at += kSide) {
    Vector state[kSide];
    RoundKeys<kSide> rounds;
#pragma GCC unroll 2
    for (size_t group = 0; group < kSide; group += kGroup) {
      for (size_t v = group; v < group + kGroup; v++) state[v] = load_vector(first + (at + v) * kWidth);
      rounds.expand(schedule, at + group, group, state + group);
    }
    if constexpr (kAnyLonger) {
      Vector further[kSide];
      for (size_t v = 0; v < kSide; v++) further[v] = state[v] ^ load_vector(second + (at + v) * kWidth);
      rounds.encrypt_in_loop(further);
      for (size_t v = 0; v < kSide; v++) {
        Vector mask = lanes_where([=](size_t i) { return longer >> ((at + v) * kWidth + i) & 1; });
        state[v] = select(mask, further[v], state[v]);
      }
    }
    for (size_t v = 0; v < kSide; v++) store_vector(keys + (at + v) * kWidth, state[v]);
  }
}

// Calls `run(first, N)` for parts of N vectors that cover the items. It takes sixteen to fill the waits of
// the key schedule, but a few items are done sooner in a narrow part.
template <typename Run>
void in_parts(size_t count, Run run) {
  for (size_t first = 0; first < count;) {
    auto take = [&](auto vectors) {
      run(first, vectors);
      return vectors * kWidth;
    };
    if (count - first > 12 * kWidth) {
      first += take(std::integral_constant<size_t, 16>());
    } else if (count - first > 4 * kWidth) {
      first += take(std::integral_constant<size_t, 8>());
    } else if (count - first > kWidth) {
      first += take(std::integral_constant<size_t, 4>());
    } else {
      first += take(std::integral_constant<size_t, 1>());
    }
  }
}

class HandWrittenLanes final : public KeyLanes {
 public:
  KERNEL void encrypt(const ExpandedKey* const* keys, const uint64_t* numbers, Blocks& blocks,
                      size_t count) const override {
    size_t at = 0;
    for (; at + kBusyChains <= count; at += kBusyChains)
      encrypt_lanes<kBusyChains>(keys, numbers + at, &blocks[at]);
    for (; at < count; at++) encrypt_lanes<1>(keys, numbers + at, &blocks[at]);
  }

  void cbc_mac(Blocks& keys, const Blocks& first, const Blocks& second, uint32_t longer,
               size_t count) const override {
    in_parts(count, [&](size_t at, auto vectors) {
      uint32_t bits = longer >> at & ((uint64_t{1} << vectors * kWidth) - 1);
      auto run = bits ? cbc_mac_lanes<vectors, true> : cbc_mac_lanes<vectors, false>;
      run(&keys[at], &first[at], &second[at], bits);
    });
  }

  void cmac(const Blocks& keys, const Message* messages, Blocks& tags, size_t count) const override {
    in_parts(count, [&](size_t at, auto vectors) {
      constexpr size_t kPart = vectors * kWidth;
      if (at + kPart <= count) return cmac_lanes<vectors>(&keys[at], messages + at, &tags[at]);
      Message filled[kPart];  // the spare lanes repeat the last message
      for (size_t i = 0; i < kPart; i++) filled[i] = messages[std::min(at + i, count - 1)];
      cmac_lanes<vectors>(&keys[at], filled, &tags[at]);
    });
  }
};

}  // namespace
}  // namespace passgate
