// The hand-written kernel, for vectors of any number of blocks. One CMAC is a serial chain that leaves the
// AES units mostly idle, so this runs several chains side by side, each with its own key.
// Like key_schedule.hh, it is compiled once for each instruction set.
#pragma once

#include <algorithm>

#include "core/crypto/cmac_kernels.hh"
#include "core/crypto/round_keys.hh"

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

constexpr size_t kVectors = 4;  // as many as the registers hold while the keys are expanded
constexpr size_t kLanes = kVectors * kWidth;

// Multiplies by x in GF(2^128), which gives each subkey from the value before it. Each byte takes the top bit
// of the next, and the last takes the polynomial for the first's.
KERNEL inline Vector doubled(Vector block) {
  using Bytes = int8_t __attribute__((vector_size(sizeof(Vector))));
  using Unsigned = uint8_t __attribute__((vector_size(sizeof(Vector))));
  Vector next = repeat(_mm_setr_epi8(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 0));
  Vector carries = shuffle(Vector(Bytes(block) < 0), next);
  Vector amounts = repeat(_mm_setr_epi8(1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, -0x79));
  return Vector(Unsigned(block) + Unsigned(block)) ^ (carries & amounts);
}

// N vectors of CBC-MAC chains in step.
template <size_t N>
class Chains {
 public:
  KERNEL explicit Chains(CmacJob* const* jobs) : jobs_(jobs) {
    KeySchedule<N> schedule([&](size_t v)
                                KERNEL { return gather([&](size_t i) { return job(v, i).key->data(); }); });
#pragma GCC unroll 2
    for (size_t v = 0; v < N; v += KeySchedule<N>::kGroup) keys_.expand(schedule, v, v, state_ + v);
    for (size_t v = 0; v < N; v++) {
      subkey_[v] = doubled(state_[v]);
      state_[v] = Vector{};
    }
  }

  // Takes in the block that `place` gives for each job.
  template <typename Place>
  KERNEL void add(Place place) {
    for (size_t v = 0; v < N; v++) state_[v] ^= gather([&](size_t i) { return place(job(v, i)); });
  }

  KERNEL void encrypt() { keys_.encrypt(state_); }

  // After the last block has been added.
  KERNEL void finish(bool padded) {
    for (size_t v = 0; v < N; v++) state_[v] ^= padded ? doubled(subkey_[v]) : subkey_[v];
    encrypt();
    for (size_t v = 0; v < N; v++) {
      scatter(state_[v], [&](size_t i) { return job(v, i).tag.data(); });
      scatter(subkey_[v], [&](size_t i) { return job(v, i).subkey.data(); });
    }
  }

 private:
  CmacJob& job(size_t vector, size_t lane) const { return *jobs_[vector * kWidth + lane]; }

  CmacJob* const* jobs_;
  Vector state_[N]{};
  RoundKeys<N> keys_;
  Vector subkey_[N];
};

// The jobs have the same number of blocks, and no tails.
template <size_t N>
[[gnu::flatten]] KERNEL void run_lanes(CmacJob* const* jobs) {
  Chains<N> chains(jobs);
  size_t last = (jobs[0]->blocks - 1) * kBlockSize;
  for (size_t at = 0;; at += kBlockSize) {
    chains.add([=](const CmacJob& job) { return job.message + at; });
    if (at == last) break;
    chains.encrypt();
  }
  chains.finish(false);
}

// Fewer jobs than lanes. The spare lanes repeat the first job.
inline void run_remainder(CmacJob** jobs, size_t count) {
  std::fill(jobs + count, jobs + kLanes, jobs[0]);
  if (count > 2 * kWidth) return run_lanes<kVectors>(jobs);
  count > kWidth ? run_lanes<2>(jobs) : run_lanes<1>(jobs);
}

KERNEL inline void run_with_tail(CmacJob* job) {
  CmacJob* jobs[kWidth];
  std::fill_n(jobs, kWidth, job);
  Chains<1> chain(jobs);
  for (size_t block = 0; block < job->blocks; block++) {
    chain.add([=](const CmacJob&) { return job->message + block * kBlockSize; });
    chain.encrypt();
  }
  const uint8_t* at = job->tail;
  size_t left = job->tail_length;
  for (; left > kBlockSize; at += kBlockSize, left -= kBlockSize) {
    chain.add([=](const CmacJob&) { return at; });
    chain.encrypt();
  }
  Block last{};
  std::copy_n(at, left, last.begin());
  if (left < kBlockSize) last[left] = 0x80;
  chain.add([&](const CmacJob&) { return last.data(); });
  chain.finish(left < kBlockSize);
}

class LanesCmac : public Cmac {
 public:
  const char* name() const override { return "aesni"; }
  unsigned width() const override { return 8 * sizeof(Vector); }

  void run(CmacJob* const* jobs, size_t count) override {
    // Jobs wait, by their number of blocks, until they fill the lanes.
    CmacJob* waiting[CmacJob::kMaxBlocks][kLanes];
    size_t filled[CmacJob::kMaxBlocks] = {};
    for (size_t i = 0; i < count;) {
      // An AES instruction takes four cycles, and two can start in each.
      if (i + 2 * kLanes <= count && alike(jobs + i, 2 * kLanes)) {
        run_lanes<2 * kVectors>(jobs + i);
        i += 2 * kLanes;
        continue;
      }
      if (i + kLanes <= count && alike(jobs + i, kLanes)) {
        run_lanes<kVectors>(jobs + i);
        i += kLanes;
        continue;
      }
      CmacJob* job = jobs[i++];
      if (job->tail_length) {
        run_with_tail(job);
        continue;
      }
      size_t kind = job->blocks - 1;
      waiting[kind][filled[kind]++] = job;
      if (filled[kind] == kLanes) {
        run_lanes<kVectors>(waiting[kind]);
        filled[kind] = 0;
      }
    }
    for (size_t kind = 0; kind < CmacJob::kMaxBlocks; kind++) {
      if (filled[kind] > 0) run_remainder(waiting[kind], filled[kind]);
    }
  }

 private:
  // Whether these fill the lanes as they are.
  static bool alike(CmacJob* const* jobs, size_t count) {
    uint32_t unlike = 0;
    for (size_t i = 0; i < count; i++) unlike |= jobs[i]->tail_length | (jobs[i]->blocks ^ jobs[0]->blocks);
    return unlike == 0;
  }
};

}  // namespace
}  // namespace passgate
