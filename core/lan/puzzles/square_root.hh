// Square roots modulo the hard primes p = factor * 2^(difficulty - 1) + 1.
#pragma once

#include "core/lan/puzzles/digest.hh"

namespace passgate::puzzles {

struct HardPrime {
  uint16_t difficulty;
  uint16_t factor;  // the least odd one that gives a prime

  constexpr unsigned bits() const { return difficulty - 1 + (32 - __builtin_clz(factor)); }
  constexpr size_t bytes() const { return (bits() + 7) / 8; }
};

// Each takes about twice as long to solve as the one before.
inline constexpr std::array<HardPrime, 10> kHardPrimes = {{{256, 435},
                                                           {512, 425},
                                                           {768, 279},
                                                           {1024, 207},
                                                           {1536, 3135},
                                                           {2048, 1695},
                                                           {3072, 4445},
                                                           {4096, 1337},
                                                           {6144, 2865},
                                                           {8192, 20997}}};

// How far below the digest its square may lie. One digest in 2^64 has no square that near.
inline constexpr unsigned kMaxOffset = 64;

// Null if no prime has that difficulty.
const HardPrime* find_prime(unsigned difficulty);

enum class Method : uint8_t {
  mueller,  // a Lucas sequence: one squaring for each bit
  cipolla,  // a power in the quadratic field: the slower peer
};

// The smaller root, in `prime.bytes()` bytes.
Buffer solve_square_root(const HardPrime& prime, const Digest& seed, Method method = Method::mueller);

// `answer` has `prime.bytes()` bytes. Allocates nothing.
bool verify_square_root(const HardPrime& prime, const Digest& seed, const uint8_t* answer);

}  // namespace passgate::puzzles
