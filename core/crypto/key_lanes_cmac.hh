// KeyLanes::cmac, for key_lanes_kernel.hh: the chains of messages of any lengths, in step.
#pragma once

#include <algorithm>

#include "core/crypto/cmac_lanes.hh"
#include "core/crypto/key_lanes.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

using Message = KeyLanes::Message;

// Each message's description fills its lane. The third word is the length.
KERNEL inline Words words_of(const Message* messages) {
  static_assert(sizeof(Message) == kBlockSize && offsetof(Message, length) == 8);
  Words lanes;
  std::memcpy(&lanes, messages, sizeof lanes);
  return lanes;
}

struct Lengths {
  size_t shortest, longest;
};

// Of N vectors of messages.
template <size_t N>
KERNEL Lengths lengths_of(const Message* messages) {
  Words least = words_of(messages), most = least;
#pragma GCC unroll 16
  for (size_t v = 1; v < N; v++) {
    Words words = words_of(messages + v * kWidth);
    least = Words(settled(Vector(words < least ? words : least)));
    most = Words(settled(Vector(words > most ? words : most)));
  }
  static_assert(kWidth <= 2);
  constexpr size_t kFirst = 2, kLast = 4 * kWidth - 2;
  return {size_t(std::min(least[kFirst], least[kLast])), size_t(std::max(most[kFirst], most[kLast]))};
}

// The last block of each message, padded, and with its subkey. It is read as the message's last 16 bytes, so
// that nothing is read past the end, and then moved into place.
KERNEL inline Vector last_blocks(const Message* messages, Vector encrypted_zero) {
  using Bytes = int8_t __attribute__((vector_size(sizeof(Vector))));
  using Unsigned = uint8_t __attribute__((vector_size(sizeof(Vector))));
  auto spare = -Unsigned(shuffle(Vector(words_of(messages)), every_word(0x08080808))) & 15;
  // Counted from 0x70, the first place past the end is 0x80. That is the padding, and a shuffle gives zero
  // for it.
  auto places = Unsigned(repeat(_mm_setr_epi8(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15))) + 0x70;
  Unsigned from = spare + places;
  Vector last = gather([&](size_t i) { return messages[i].data + messages[i].length - kBlockSize; });
  last = shuffle(last, Vector(from)) | (Vector(from) & Vector(from == 0x80));
  Vector whole = doubled(encrypted_zero);
  return last ^ Vector(spare == 0 ? Bytes(whole) : Bytes(doubled(whole)));
}

// N vectors of chains. Each step is a function of its own, or the compiler runs out of registers.
template <size_t N>
class MessageChains {
 public:
  // Takes the keys from the schedule's vector `first` on, and each message's first block.
  template <size_t kAll>
  [[gnu::flatten, gnu::noinline]] KERNEL void begin(KeySchedule<kAll>& schedule, size_t first,
                                                    const Message* messages) {
    constexpr size_t kGroup = KeySchedule<kAll>::kGroup;
    messages_ = messages;
#pragma GCC unroll 1
    for (size_t at = 0; at < N; at += kGroup) {
      Vector zero[kGroup]{}, state[kGroup];
      for (size_t v = 0; v < kGroup; v++)
        state[v] = gather([&](size_t i) { return messages[(at + v) * kWidth + i].data; });
      rounds_.expand(schedule, first + at, at, zero, state);
      for (size_t v = 0; v < kGroup; v++) {
        states_[at + v] = settled(state[v]);
        zeros_[at + v] = settled(zero[v]);
      }
    }
  }

  [[gnu::flatten, gnu::noinline]] KERNEL void finish(Lengths lengths, Block* tags) {
    Vector state[N];
    for (size_t v = 0; v < N; v++) state[v] = settled(states_[v]);
    size_t end = 2 * kBlockSize;
    for (; end < lengths.shortest; end += kBlockSize) add_to_all(state, end);
    for (; end < lengths.longest; end += kBlockSize) add_to_longer(state, end);
#pragma GCC unroll 8
    for (size_t v = 0; v < N; v++)
      state[v] = settled(state[v] ^ last_blocks(opaque(messages_) + v * kWidth, zeros_[v]));
    rounds_.encrypt_in_loop(state);
    for (size_t v = 0; v < N; v++) store_vector(tags + v * kWidth, state[v]);
  }

 private:
  // Both take in the block that ends at `end`.
  KERNEL void add_to_all(Vector (&state)[N], size_t end) {
    const Message* messages = opaque(messages_);
    for (size_t v = 0; v < N; v++)
      state[v] ^= gather([&](size_t i) { return messages[v * kWidth + i].data + end - kBlockSize; });
    rounds_.encrypt_in_loop(state);
  }

  // A chain that has taken all but its last block waits for the others.
  KERNEL void add_to_longer(Vector (&state)[N], size_t end) {
    const Message* messages = opaque(messages_);
    for (size_t v = 0; v < N; v++) {
      states_[v] = state[v];
      state[v] ^= gather([&](size_t i) {
        const Message& message = messages[v * kWidth + i];
        return message.data + std::min(end, size_t{message.length}) - kBlockSize;
      });
    }
    rounds_.encrypt_in_loop(state);
    const Vector* before = opaque(states_);
    messages = opaque(messages);
    for (size_t v = 0; v < N; v++) {
      auto lengths = Words(shuffle(Vector(words_of(messages + v * kWidth)), every_word(0x0B0A0908)));
      state[v] = Vector(lengths > static_cast<int>(end) ? Words(state[v]) : Words(before[v]));
    }
  }

  RoundKeys<N> rounds_;
  Vector zeros_[N];  // the zero block under each key, which gives the subkeys
  Vector states_[N];
  const Message* messages_;
};

template <size_t N>
[[gnu::flatten]] KERNEL void cmac_lanes(const Block* keys, const Message* messages, Block* tags) {
  constexpr size_t kSide = std::min(N, kBusyChains);
  Lengths lengths = lengths_of<N>(messages);
  KeySchedule<N> schedule([=](size_t v) KERNEL { return load_vector(keys + v * kWidth); });
  MessageChains<kSide> sides[N / kSide];
  for (size_t at = 0; at < N; at += kSide) sides[at / kSide].begin(schedule, at, messages + at * kWidth);
  for (size_t at = 0; at < N; at += kSide) sides[at / kSide].finish(lengths, tags + at * kWidth);
}

}  // namespace
}  // namespace passgate
