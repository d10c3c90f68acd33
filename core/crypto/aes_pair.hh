// Two AES-128 keys that are used again and again, and mostly together. Threads may share one.
#pragma once

#include <memory>

#include "core/crypto/aes.hh"

namespace passgate {

class AesPair {
 public:
  static constexpr size_t kRounds = ExpandedKey::kRounds;
  // The keys lie side by side in each round, so that one VAES instruction serves both.
  using Schedule = Block[kRounds + 1][2];

  // A block for each key.
  struct Job {
    Block blocks[2];
    const AesPair* keys;  // null for no work
  };

  AesPair(const Block& first, const Block& second, AesKernel kernel);
  ~AesPair();

  // In place. `kernel` is the one that all the jobs' keys were made for.
  static void encrypt(Job* jobs, size_t count, AesKernel kernel);

  // Under key 0 or 1 alone
  Block encrypt(unsigned key, const Block& block) const;
  Block decrypt(unsigned key, const Block& block) const;

 private:
  struct Portable;

  std::unique_ptr<Portable> portable_;  // in place of the schedule
  Schedule schedule_{};
};

}  // namespace passgate
