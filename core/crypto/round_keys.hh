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

KERNEL inline Vector every_word(int word) {
  using Words = int __attribute__((vector_size(sizeof(Vector))));
  return Vector(Words{} + word);
}

// AESKEYGENASSIST is slow. With the rotated last word in all four columns ShiftRows changes nothing, and
// AESENCLAST gives the same SubWord and round constant at full rate.
KERNEL inline Vector next_round_key(Vector key, int constant) {
  Vector substituted = last_round(shuffle(key, every_word(0x0C0F0E0D)), every_word(constant));
  key ^= shift_up<4>(key);
  key ^= shift_up<8>(key);
  return key ^ substituted;
}

// The round keys of N vectors of keys.
template <size_t N>
class RoundKeys {
 public:
  // `key(v)` gives each vector of keys.
  template <typename Key>
  KERNEL explicit RoundKeys(Key key) {
    for (size_t v = 0; v < N; v++) rounds_[0][v] = key(v);
    if constexpr (N % 4 == 0) {
      expand_by_words();
      return;
    }
    for (size_t round = 0; round < kRounds; round++) {
      for (size_t v = 0; v < N; v++)
        rounds_[round + 1][v] = next_round_key(rounds_[round][v], kRoundConstants[round]);
    }
  }

  KERNEL void encrypt(Vector (&state)[N]) const {
    for (size_t v = 0; v < N; v++) state[v] ^= rounds_[0][v];
#pragma GCC unroll 10
    for (size_t round = 1; round < kRounds; round++) {
      for (size_t v = 0; v < N; v++) state[v] = middle_round(state[v], rounds_[round][v]);
    }
    for (size_t v = 0; v < N; v++) state[v] = last_round(state[v], rounds_[kRounds][v]);
  }

 private:
  // With the same word of four keys in a block, one instruction substitutes for all four, and nothing needs
  // shifting. The order undoes ShiftRows, and rotates each word.
  KERNEL void expand_by_words() {
    Vector order = repeat(_mm_setr_epi8(1, 14, 11, 4, 5, 2, 15, 8, 9, 6, 3, 12, 13, 10, 7, 0));
    Vector words[N];
    for (size_t v = 0; v < N; v += 4) transpose(rounds_[0] + v, words + v);
#pragma GCC unroll 1
    for (size_t round = 0; round < kRounds; round++) {  // unrolled, this runs out of registers
      for (size_t v = 0; v < N; v += 4) {
        words[v] = last_round(shuffle(words[v + 3], order), words[v] ^ every_word(kRoundConstants[round]));
        for (size_t word = 1; word < 4; word++) words[v + word] ^= words[v + word - 1];
        transpose(words + v, rounds_[round + 1] + v);
      }
    }
  }

  Vector rounds_[kRounds + 1][N];
};

}  // namespace
}  // namespace passgate
