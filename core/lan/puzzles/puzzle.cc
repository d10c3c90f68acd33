#include "core/lan/puzzles/puzzle.hh"

#include "core/lan/puzzles/square_root.hh"

namespace passgate::puzzles {

size_t answer_size(Scheme scheme, unsigned difficulty) {
  if (scheme == Scheme::hash) return difficulty >= 1 && difficulty <= kMaxHashBits ? sizeof(uint64_t) : 0;
  const HardPrime* prime = scheme == Scheme::square_root ? find_prime(difficulty) : nullptr;
  return prime ? prime->bytes() : 0;
}

uint16_t harder(Scheme scheme, uint16_t difficulty) {
  if (scheme == Scheme::hash) return difficulty < kMaxHashBits ? difficulty + 1 : difficulty;
  for (const HardPrime& prime : kHardPrimes) {
    if (prime.difficulty > difficulty) return prime.difficulty;
  }
  return difficulty;
}

std::optional<Buffer> Puzzle::solve(const std::atomic<bool>* stop) const {
  if (scheme == Scheme::square_root) return solve_square_root(*find_prime(difficulty), seed);
  Buffer answer(sizeof(uint64_t));
  for (uint64_t x = 0; !stop || !stop->load(std::memory_order_relaxed); x++) {
    store64(answer.data(), x);
    if (verify(answer)) return answer;
  }
  return std::nullopt;
}

bool Puzzle::verify(View answer) const {
  if (answer.size == 0 || answer.size != answer_size(scheme, difficulty)) return false;
  if (scheme == Scheme::square_root) return verify_square_root(*find_prime(difficulty), seed, answer.data);
  return load64(hash({seed, answer}).data()) >> (64 - difficulty) == 0;
}

}  // namespace passgate::puzzles
