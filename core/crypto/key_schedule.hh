// AES-128's key schedule, for vectors of any number of blocks, each of which is a key.
//
// It is compiled once for each instruction set. The including file first takes one of vector_*.hh, which
// defines the type Vector, the operations on it, and the attribute KERNEL. Only functions with that attribute
// use the extensions, so the rest of the program runs on any x86-64.
#pragma once

#include "core/crypto/aes.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

constexpr size_t kRounds = ExpandedKey::kRounds;
constexpr int kRoundConstants[kRounds] = {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1B, 0x36};

using Words = int __attribute__((vector_size(sizeof(Vector))));
KERNEL inline Vector every_word(int word) { return Vector(Words{} + word); }

// The same address, of whose contents the compiler then knows nothing. It reads them where they are used,
// which is cheaper than what it does otherwise: it builds constants in registers, and copies vectors to the
// stack.
template <typename T>
const T* opaque(const T* address) {
  asm volatile("" : "+r"(address));
  return address;
}

// Makes the value here. Left to itself, GCC moves a chain's steps down to its end, and spills all their keys.
template <typename Value>
KERNEL Value settled(Value value) {
  asm volatile("" : "+x"(value));
  return value;
}

// AESKEYGENASSIST is slow. With the rotated last word in all four columns ShiftRows changes nothing, and
// AESENCLAST gives the same SubWord and round constant at full rate.
KERNEL inline Vector next_round_key(Vector key, int constant) {
  Vector substituted = last_round(shuffle(key, every_word(0x0C0F0E0D)), every_word(constant));
  key ^= shift_up<4>(key);
  key ^= shift_up<8>(key);
  return key ^ substituted;
}

// The schedules of N vectors of keys, in groups of four vectors, or one smaller group.
//
// Only the last word of each round key needs the S-box: it is that of the round before, substituted, plus
// that of four rounds before. So a group's last words are gathered in one vector, where one instruction
// substitutes them all. The other words are sums of last words.
template <size_t N>
class KeySchedule {
 public:
  static constexpr size_t kGroup = N < 4 ? N : 4;
  static_assert(N % kGroup == 0);

  // `key(v)` gives each vector of keys.
  template <typename Key>
  KERNEL explicit KeySchedule(Key key) {
#pragma GCC unroll 16
    for (size_t v = 0; v < N; v++) {
      keys_[v] = key(v);
      if (v % 4 == 3) start(v / 4);
    }
    // Each round waits for the one before, so the groups take turns. A lone group advances in `unfold`, where
    // other work fills the wait.
    if constexpr (kGroups > 1) {
      Vector latest[kGroups];
      for (size_t group = 0; group < kGroups; group++) latest[group] = lasts_[group][kBefore];
#pragma GCC unroll 1
      for (size_t round = 1; round <= kRounds; round++) {
#pragma GCC unroll 4
        for (size_t group = 0; group < kGroups; group++) latest[group] = advance(group, round, latest[group]);
      }
    }
  }

  // Calls `take(round, v, key)` round by round, for each vector v of the group that starts at `first`.
  template <typename Take>
  KERNEL void unfold(size_t first, Take take) {
    Vector keys[kGroup];
    for (size_t v = 0; v < kGroup; v++) take(0, v, keys[v] = keys_[first + v]);
    if constexpr (kGroups == 0) {
#pragma GCC unroll 10
      for (size_t round = 1; round <= kRounds; round++) {
        for (size_t v = 0; v < N; v++)
          take(round, v, keys[v] = next_round_key(keys[v], kRoundConstants[round - 1]));
      }
    } else {
      const Vector* last = &lasts_[first / 4][kBefore];
      if (kGroups == 1) advance(0, 1, last[0]);
      Vector before[2] = {odd_words(last, 0), odd_words(last, 1)};
#pragma GCC unroll 10
      for (size_t round = 1; round <= kRounds; round++) {
        if (kGroups == 1 && round < kRounds) advance(0, round + 1, last[round]);
        // A key's even words are what its odd ones have changed by since the round before.
        for (size_t half = 0; half < 2; half++) {
          Vector odd = odd_words(last + round, half);
          for (size_t i = 0; i < 2; i++) keys[2 * half + i] = interleave(i, odd ^ before[half], odd);
          before[half] = odd;
        }
        for (size_t v = 0; v < kGroup; v++) take(round, v, keys[v]);
      }
    }
  }

 private:
  static constexpr size_t kGroups = N / 4;
  static constexpr size_t kBefore = 3;  // the rounds that are imagined before the key itself

  KERNEL void start(size_t group) {
    Vector words[4], *last = &lasts_[group][kBefore];
    transpose(keys_ + 4 * group, words);
    last[0] = words[3];
    last[-1] = words[3] ^ words[2];
    last[-2] = words[3] ^ words[1];
    last[-3] = last[-1] ^ words[1] ^ words[0];
  }

  // Words 1 and 3 of half a group's keys. Word 1 is what the last word has changed by in two rounds.
  KERNEL static Vector odd_words(const Vector* last, size_t half) {
    return interleave(half, last[0] ^ last[-2], last[0]);
  }

  // Makes a round's last words from those of the round before. The order undoes ShiftRows, and rotates each
  // word.
  KERNEL Vector advance(size_t group, size_t round, Vector before) {
    Vector order = repeat(_mm_setr_epi8(1, 14, 11, 4, 5, 2, 15, 8, 9, 6, 3, 12, 13, 10, 7, 0));
    Vector* last = &lasts_[group][kBefore + round];
    return last[0] =
               settled(last_round(shuffle(before, order), last[-4] ^ every_word(constants_[round - 1])));
  }

  const int* constants_ = opaque(kRoundConstants);
  Vector keys_[N];
  Vector lasts_[kGroups ? kGroups : 1][kBefore + kRounds + 1];
};

}  // namespace
}  // namespace passgate
