// The hand-written kernel of key_lanes.hh. Like cmac_lanes.hh, whose steps it uses, it is compiled once for
// each instruction set, after the including file has defined Vector, its operations and KERNEL.
#pragma once

#include <algorithm>

#include "core/crypto/cmac_lanes.hh"
#include "core/crypto/key_lanes.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

using Message = KeyLanes::Message;

// Settled, or GCC turns a loop of these into a copy by halves, for which the next whole load must wait.
KERNEL inline Vector load_vector(const Block* blocks) {
  return settled(*reinterpret_cast<const Vector*>(blocks));
}
KERNEL inline void store_vector(Block* blocks, Vector value) {
  *reinterpret_cast<Vector*>(blocks) = settled(value);
}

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
  RoundKeys<N> rounds([=](size_t v) KERNEL { return load_vector(keys + v * kWidth); }, state);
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

// The low word of each message's length, in every word of its lane.
KERNEL inline Words lengths_of(const Message* messages) {
  static_assert(sizeof(Message) == kBlockSize && offsetof(Message, length) == 8);
  Vector lanes;
  std::memcpy(&lanes, messages, sizeof lanes);
  return Words(shuffle(lanes, every_word(0x0B0A0908)));
}

// The last block of each message, padded, and with its subkey. It is read as the message's last 16 bytes, so
// that nothing is read past the end, and then moved into place.
KERNEL inline Vector last_blocks(const Message* messages, Vector encrypted_zero) {
  using Bytes = int8_t __attribute__((vector_size(sizeof(Vector))));
  auto spare = Bytes(shuffle(Vector(-lengths_of(messages)), Vector{})) & 15;
  Bytes from = spare + Bytes(repeat(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15)));
  Vector last = gather([&](size_t i) { return messages[i].data + messages[i].length - kBlockSize; });
  last = shuffle(last, Vector(from | (from > 15))) | Vector((from == 16) & INT8_MIN);
  Vector whole = doubled(encrypted_zero);
  return last ^ select(Vector(spare == 0), whole, doubled(whole));
}

// Messages of any lengths keep in step: a lane that has taken all but its last block waits for the others.
template <size_t N>
[[gnu::flatten]] KERNEL void cmac_lanes(const Block* keys, const Message* messages, Block* tags) {
  Words least = lengths_of(messages), most = least;
  for (size_t v = 1; v < N; v++) {
    Words lengths = lengths_of(messages + v * kWidth);
    least = lengths < least ? lengths : least;
    most = lengths > most ? lengths : most;
  }
  constexpr size_t kLastWord = 4 * kWidth - 1;
  size_t shortest = std::min(least[0], least[kLastWord]), longest = std::max(most[0], most[kLastWord]);

  Vector zero[N]{}, state[N]{};
  RoundKeys<N> rounds([=](size_t v) KERNEL { return load_vector(keys + v * kWidth); }, zero);
  size_t at = 0;
  for (; at + kBlockSize < shortest; at += kBlockSize) {
    const Message* lanes = opaque(messages);
    for (size_t v = 0; v < N; v++)
      state[v] ^= gather([&](size_t i) { return lanes[v * kWidth + i].data + at; });
    rounds.encrypt(state);
  }
  for (; at + kBlockSize < longest; at += kBlockSize) {
    const Message* lanes = opaque(messages);
    Vector further[N];
    for (size_t v = 0; v < N; v++) {
      further[v] = state[v] ^ gather([&](size_t i) {
                     const Message& message = lanes[v * kWidth + i];
                     return message.data + std::min(at + kBlockSize, size_t{message.length}) - kBlockSize;
                   });
    }
    rounds.encrypt(further);
    for (size_t v = 0; v < N; v++) {
      Words goes_on = lengths_of(lanes + v * kWidth) > static_cast<int>(at + kBlockSize);
      state[v] = select(Vector(goes_on), further[v], state[v]);
    }
  }
#pragma GCC unroll 8
  for (size_t v = 0; v < N; v++) state[v] ^= last_blocks(opaque(messages) + v * kWidth, opaque(zero)[v]);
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
