// AES-128's rounds, for vectors of any number of blocks, each under its own key.
// Like key_schedule.hh, it is compiled once for each instruction set.
#pragma once

#include "core/crypto/key_schedule.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

constexpr size_t kWidth = sizeof(Vector) / kBlockSize;
constexpr size_t kBusyChains = 8;  // as many as keep the AES units busy

// Settled, or GCC turns a loop of these into a copy by halves, for which the next whole load must wait.
KERNEL inline Vector load_vector(const Block* blocks) {
  return settled(*reinterpret_cast<const Vector*>(blocks));
}
KERNEL inline void store_vector(Block* blocks, Vector value) {
  *reinterpret_cast<Vector*>(blocks) = settled(value);
}

KERNEL inline Vector take_round(size_t round, Vector state, Vector key) {
  if (round == 0) return settled(state ^ key);
  return settled(round < kRounds ? middle_round(state, key) : last_round(state, key));
}

// The round keys of N vectors of keys.
template <size_t N>
class RoundKeys {
 public:
  // Takes the schedule's group that starts at vector `from`, and keeps it from vector `to` on. Each of
  // `states` has a vector for each of the group's, and is encrypted on the way, by units that would be idle.
  // If the caller encrypts no more than those, the compiler drops the stores.
  template <size_t kAll, typename... States>
  KERNEL void expand(KeySchedule<kAll>& schedule, size_t from, size_t to, States*... states) {
    schedule.unfold(from, [&](size_t round, size_t v, Vector key) KERNEL {
      rounds_[round][to + v] = key;
      ((states[v] = take_round(round, states[v], key)), ...);
    });
  }

  KERNEL void encrypt(Vector (&state)[N]) const {
    const auto* rounds = opaque(rounds_);
#pragma GCC unroll 11
    for (size_t round = 0; round <= kRounds; round++) {
      for (size_t v = 0; v < N; v++) state[v] = take_round(round, state[v], rounds[round][v]);
    }
  }

  // The same in a third of the code, which is quicker in a kernel that has several copies of it.
  KERNEL void encrypt_in_loop(Vector (&state)[N]) const {
    const auto* rounds = opaque(rounds_);
    for (size_t v = 0; v < N; v++) state[v] = take_round(0, state[v], rounds[0][v]);
#pragma GCC unroll 1
    for (const auto* keys = rounds + 1; keys < rounds + kRounds; keys = opaque(keys + 1)) {
      for (size_t v = 0; v < N; v++) state[v] = settled(middle_round(state[v], (*keys)[v]));
    }
    for (size_t v = 0; v < N; v++) state[v] = take_round(kRounds, state[v], rounds[kRounds][v]);
  }

 private:
  Vector rounds_[kRounds + 1][N];
};

}  // namespace
}  // namespace passgate
