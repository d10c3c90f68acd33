// The hand-written kernel of key_lanes.hh. Like cmac_lanes.hh, whose steps it uses, it is compiled once for
// each instruction set, after the including file has defined Vector, its operations and KERNEL.
#pragma once

#include <algorithm>

#include "core/crypto/cmac_lanes.hh"
#include "core/crypto/key_lanes.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

using Message = KeyLanes::Message;

KERNEL inline Vector load_vector(const Block* blocks) {
  Vector value;
  std::memcpy(&value, blocks, sizeof value);
  return value;
}
KERNEL inline void store_vector(Block* blocks, Vector value) { std::memcpy(blocks, &value, sizeof value); }

// All ones in the lanes that `holds` for.
template <typename Holds>
KERNEL Vector lanes_where(Holds holds) {
  static constexpr int64_t kMasks[2][2] = {{0, 0}, {-1, -1}};
  return gather([&](size_t i) { return kMasks[holds(i)]; });
}
KERNEL inline Vector select(Vector mask, Vector yes, Vector no) { return no ^ ((yes ^ no) & mask); }

template <size_t N, bool kAnyLonger>
[[gnu::flatten]] KERNEL void cbc_mac_lanes(Block* keys, const Block* first, const Block* second,
                                           uint32_t longer) {
  Vector state[N];
  for (size_t v = 0; v < N; v++) state[v] = load_vector(first + v * kWidth);
  RoundKeys<N> rounds([=](size_t v) KERNEL { return load_vector(keys + v * kWidth); });
  rounds.encrypt(state);
  if constexpr (kAnyLonger) {
    Vector further[N];
    for (size_t v = 0; v < N; v++) further[v] = state[v] ^ load_vector(second + v * kWidth);
    rounds.encrypt(further);
    for (size_t v = 0; v < N; v++) {
      Vector mask = lanes_where([=](size_t i) { return longer >> (v * kWidth + i) & 1; });
      state[v] = select(mask, further[v], state[v]);
    }
  }
  for (size_t v = 0; v < N; v++) store_vector(keys + v * kWidth, state[v]);
}

// A message's last block is read as its last 16 bytes, so that nothing is read past its end. From `spare`
// bytes on, these tables move it into place, pad it, and say whether it needed that.
struct LastBlock {
  uint8_t order[2 * kBlockSize];
  uint8_t padding[2 * kBlockSize];

  constexpr LastBlock() : order(), padding() {
    for (size_t i = 0; i < 2 * kBlockSize; i++) order[i] = i < kBlockSize ? i : 0x80;
    padding[kBlockSize] = 0x80;
  }
  static size_t spare(const Message& message) { return -message.length % kBlockSize; }
};
inline constexpr LastBlock kLastBlock;

// Messages of any lengths keep in step: a lane that has taken all but its last block waits for the others.
template <size_t N>
[[gnu::flatten]] KERNEL void cmac_lanes(const Block* keys, const Message* messages, Block* tags) {
  auto message = [=](size_t v, size_t i) -> const Message& { return messages[v * kWidth + i]; };
  size_t shortest = SIZE_MAX, longest = 0;
  for (size_t i = 0; i < N * kWidth; i++) {
    shortest = std::min(shortest, messages[i].length);
    longest = std::max(longest, messages[i].length);
  }

  Vector subkey[N]{}, state[N]{};
  RoundKeys<N> rounds([=](size_t v) KERNEL { return load_vector(keys + v * kWidth); });
  rounds.encrypt(subkey);
  size_t at = 0;
  for (; at + kBlockSize < shortest; at += kBlockSize) {
    for (size_t v = 0; v < N; v++) state[v] ^= gather([&](size_t i) { return message(v, i).data + at; });
    rounds.encrypt(state);
  }
  for (; at + kBlockSize < longest; at += kBlockSize) {
    auto goes_on = [&](size_t v, size_t i) { return at + kBlockSize < message(v, i).length; };
    Vector further[N];
    for (size_t v = 0; v < N; v++) {
      further[v] =
          state[v] ^ gather([&](size_t i) { return message(v, i).data + (at & -size_t{goes_on(v, i)}); });
    }
    rounds.encrypt(further);
    for (size_t v = 0; v < N; v++)
      state[v] = select(lanes_where([&](size_t i) { return goes_on(v, i); }), further[v], state[v]);
  }
  for (size_t v = 0; v < N; v++) {
    auto spare = [&](size_t i) { return LastBlock::spare(message(v, i)); };
    Vector last = gather([&](size_t i) { return message(v, i).data + message(v, i).length - kBlockSize; });
    last = shuffle(last, gather([&](size_t i) { return kLastBlock.order + spare(i); }));
    last ^= gather([&](size_t i) { return kLastBlock.padding + spare(i); });
    Vector whole = doubled(subkey[v]);
    state[v] ^= last ^ select(lanes_where([&](size_t i) { return spare(i) > 0; }), doubled(whole), whole);
  }
  rounds.encrypt(state);
  for (size_t v = 0; v < N; v++) store_vector(tags + v * kWidth, state[v]);
}

// Calls `run(first, N)` for groups of N vectors that cover the items. It takes eight chains to keep the AES
// units busy, but a few items are done sooner in a narrow group.
template <typename Run>
void in_groups(size_t count, Run run) {
  for (size_t first = 0; first < count; first += 8 * kWidth) {
    if (count - first > 4 * kWidth) {
      run(first, std::integral_constant<size_t, 8>());
    } else if (count - first > kWidth) {
      run(first, std::integral_constant<size_t, 4>());
    } else {
      run(first, std::integral_constant<size_t, 1>());
    }
  }
}

class HandWrittenLanes final : public KeyLanes {
 public:
  KERNEL void encrypt(const ExpandedKey* const* keys, Blocks& blocks, size_t count) const override {
    // The items do not depend on each other, so the processor overlaps them by itself.
    for (size_t i = 0; i < count; i++) {
      const auto* rounds = reinterpret_cast<const __m128i*>(keys[i]->rounds);
      auto& block = reinterpret_cast<__m128i&>(blocks[i]);
      __m128i state = block ^ rounds[0];
#pragma GCC unroll 10
      for (size_t round = 1; round < kRounds; round++) state = _mm_aesenc_si128(state, rounds[round]);
      block = _mm_aesenclast_si128(state, rounds[kRounds]);
    }
  }

  void cbc_mac(Blocks& keys, const Blocks& first, const Blocks& second, uint32_t longer,
               size_t count) const override {
    in_groups(count, [&](size_t at, auto vectors) {
      uint32_t bits = longer >> at & ((1U << vectors * kWidth) - 1);
      auto run = bits ? cbc_mac_lanes<vectors, true> : cbc_mac_lanes<vectors, false>;
      run(&keys[at], &first[at], &second[at], bits);
    });
  }

  void cmac(const Blocks& keys, const Message* messages, Blocks& tags, size_t count) const override {
    in_groups(count, [&](size_t at, auto vectors) {
      constexpr size_t kGroup = vectors * kWidth;
      if (at + kGroup <= count) return cmac_lanes<vectors>(&keys[at], messages + at, &tags[at]);
      Message filled[kGroup];  // the spare lanes repeat the last message
      for (size_t i = 0; i < kGroup; i++) filled[i] = messages[std::min(at + i, count - 1)];
      cmac_lanes<vectors>(&keys[at], filled, &tags[at]);
    });
  }
};

}  // namespace
}  // namespace passgate
