// AES-128's key schedule and rounds, for vectors of any number of blocks, each under its own key.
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

// AESKEYGENASSIST is slow. With the rotated last word in all four columns ShiftRows changes nothing, and
// AESENCLAST gives the same SubWord and round constant at full rate.
KERNEL inline Vector next_round_key(Vector key, int constant) {
  Vector substituted = last_round(shuffle(key, every_word(0x0C0F0E0D)), every_word(constant));
  key ^= shift_up<4>(key);
  key ^= shift_up<8>(key);
  return key ^ substituted;
}

// Makes the value here. Left to itself, GCC moves a chain's steps down to its end, and spills all their keys.
KERNEL inline Vector settled(Vector value) {
  asm volatile("" : "+x"(value));
  return value;
}

KERNEL inline Vector take_round(size_t round, Vector state, Vector key) {
  if (round == 0) return settled(state ^ key);
  return settled(round < kRounds ? middle_round(state, key) : last_round(state, key));
}

// The round keys of N vectors of keys.
template <size_t N>
class RoundKeys {
 public:
  // `key(v)` gives each vector of keys. `state` is encrypted on the way, by units that would be idle. If
  // nothing else is, the round keys are never stored.
  template <typename Key>
  KERNEL RoundKeys(Key key, Vector (&state)[N]) {
    if constexpr (N % 4 == 0) {
#pragma GCC unroll 2
      for (size_t v = 0; v < N; v += 4)
        expand_by_words({key(v), key(v + 1), key(v + 2), key(v + 3)}, v, state);
      return;
    }
    for (size_t v = 0; v < N; v++) rounds_[0][v] = key(v);
    for (size_t round = 0; round < kRounds; round++) {
      for (size_t v = 0; v < N; v++)
        rounds_[round + 1][v] = next_round_key(rounds_[round][v], kRoundConstants[round]);
    }
    encrypt(state);
  }

  KERNEL void encrypt(Vector (&state)[N]) const {
    const auto* rounds = opaque(rounds_);
#pragma GCC unroll 11
    for (size_t round = 0; round <= kRounds; round++) {
      for (size_t v = 0; v < N; v++) state[v] = take_round(round, state[v], rounds[round][v]);
    }
  }

 private:
  // With the same word of four keys in a block, one instruction substitutes for all four, and nothing needs
  // shifting. The order undoes ShiftRows, and rotates each word.
  //
  // A round's last word is the substituted word plus the last word of four rounds before, so only that step
  // waits for the round before. The other words follow from it, backwards.
  KERNEL void expand_by_words(const Vector (&first)[4], size_t at, Vector (&state)[N]) {
    Vector order = repeat(_mm_setr_epi8(1, 14, 11, 4, 5, 2, 15, 8, 9, 6, 3, 12, 13, 10, 7, 0));
    const int* constants = opaque(kRoundConstants);
    Vector keys[4] = {first[0], first[1], first[2], first[3]}, words[4];
    transpose(keys, words);
    Vector lasts[kRounds + 4] = {words[3] ^ words[2] ^ words[1] ^ words[0], words[3] ^ words[1],
                                 words[3] ^ words[2], words[3]};
#pragma GCC unroll 11
    for (size_t round = 0; round <= kRounds; round++) {
      if (round < kRounds) {  // a round ahead, since all else waits for it
        Vector before = lasts[round] ^ every_word(constants[round]);
        lasts[round + 4] = settled(last_round(shuffle(lasts[round + 3], order), before));
      }
      if (round > 0) {
        Vector word = lasts[round + 3];
        for (size_t i = 4; i-- > 0;) {
          Vector previous = words[i];
          words[i] = word;
          word ^= previous;
        }
        transpose(words, keys);
      }
      for (size_t v = 0; v < 4; v++) {
        rounds_[round][at + v] = keys[v];
        state[at + v] = take_round(round, state[at + v], keys[v]);
      }
    }
  }

  Vector rounds_[kRounds + 1][N];
};

}  // namespace
}  // namespace passgate
