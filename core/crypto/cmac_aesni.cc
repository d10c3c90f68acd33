// The AES-NI kernel. One CMAC is a serial chain that leaves the AES units mostly idle, so this runs eight
// chains side by side, each with its own key.
#include "core/crypto/cmac_kernels.hh"

#if defined(__x86_64__)
#include <immintrin.h>

#include <algorithm>

// Only these functions use the extensions, so the rest of the program runs on any x86-64.
#define AESNI __attribute__((target("aes,ssse3")))

namespace passgate {
namespace {

constexpr size_t kRounds = 10;
constexpr size_t kLanes = 8;
constexpr int kRoundConstants[kRounds] = {0x01, 0x02, 0x04, 0x08, 0x10, 0x20, 0x40, 0x80, 0x1B, 0x36};

__m128i load(const uint8_t* at) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at)); }
void store(Block& to, __m128i value) { _mm_storeu_si128(reinterpret_cast<__m128i*>(to.data()), value); }

// AESKEYGENASSIST is slow. With the rotated last word in all four columns ShiftRows changes nothing, and
// AESENCLAST gives the same SubWord and round constant at full rate.
AESNI inline __m128i next_round_key(__m128i key, int constant) {
  __m128i rotated = _mm_shuffle_epi8(key, _mm_set1_epi32(0x0C0F0E0D));
  __m128i substituted = _mm_aesenclast_si128(rotated, _mm_set1_epi32(constant));
  key ^= _mm_slli_si128(key, 4);
  key ^= _mm_slli_si128(key, 8);
  return key ^ substituted;
}

// N CBC-MAC chains in step.
template <size_t N>
class Chains {
 public:
  AESNI explicit Chains(CmacJob* const* jobs) {
    for (size_t lane = 0; lane < N; lane++) {
      keys_[0][lane] = load(jobs[lane]->key->key.data());
      state_[lane] = _mm_setzero_si128();
    }
    for (size_t round = 0; round < kRounds; round++) {
      for (size_t lane = 0; lane < N; lane++) {
        keys_[round + 1][lane] = next_round_key(keys_[round][lane], kRoundConstants[round]);
      }
    }
  }

  void add(size_t lane, const uint8_t* block) { state_[lane] ^= load(block); }
  __m128i state(size_t lane) const { return state_[lane]; }

  AESNI void encrypt() {
    for (size_t lane = 0; lane < N; lane++) state_[lane] ^= keys_[0][lane];
    for (size_t round = 1; round < kRounds; round++) {
      for (size_t lane = 0; lane < N; lane++)
        state_[lane] = _mm_aesenc_si128(state_[lane], keys_[round][lane]);
    }
    for (size_t lane = 0; lane < N; lane++) {
      state_[lane] = _mm_aesenclast_si128(state_[lane], keys_[kRounds][lane]);
    }
  }

 private:
  __m128i keys_[kRounds + 1][N];
  __m128i state_[N];
};

// The jobs have the same number of blocks, and no tails.
template <size_t N>
AESNI void run_lanes(CmacJob* const* jobs) {
  Chains<N> chains(jobs);
  size_t last = (jobs[0]->blocks - 1) * kBlockSize;
  for (size_t at = 0; at <= last; at += kBlockSize) {
    for (size_t lane = 0; lane < N; lane++) {
      chains.add(lane, jobs[lane]->message + at);
      if (at == last) chains.add(lane, jobs[lane]->key->subkey.data());
    }
    chains.encrypt();
  }
  for (size_t lane = 0; lane < N; lane++) store(jobs[lane]->tag, chains.state(lane));
}

AESNI void run_with_tail(CmacJob* job) {
  Chains<1> chain(&job);
  for (size_t block = 0; block < job->blocks; block++) {
    chain.add(0, job->message + block * kBlockSize);
    chain.encrypt();
  }
  const uint8_t* at = job->tail;
  size_t left = job->tail_length;
  for (; left > kBlockSize; at += kBlockSize, left -= kBlockSize) {
    chain.add(0, at);
    chain.encrypt();
  }
  Block last{};
  std::copy_n(at, left, last.begin());
  Block subkey = job->key->subkey;
  if (left < kBlockSize) {
    last[left] = 0x80;
    subkey = double_block(subkey);
  }
  chain.add(0, last.data());
  chain.add(0, subkey.data());
  chain.encrypt();
  store(job->tag, chain.state(0));
}

class AesniCmac : public Cmac {
 public:
  const char* name() const override { return "aesni"; }

  void run(CmacJob* jobs, size_t count) override {
    // Jobs wait, by their number of blocks, until they fill the lanes.
    CmacJob* waiting[CmacJob::kMaxBlocks][kLanes];
    size_t filled[CmacJob::kMaxBlocks] = {};
    for (CmacJob* job = jobs; job < jobs + count; job++) {
      if (job->tail_length) {
        run_with_tail(job);
        continue;
      }
      size_t kind = job->blocks - 1;
      waiting[kind][filled[kind]++] = job;
      if (filled[kind] == kLanes) {
        run_lanes<kLanes>(waiting[kind]);
        filled[kind] = 0;
      }
    }
    for (size_t kind = 0; kind < CmacJob::kMaxBlocks; kind++) {
      size_t left = filled[kind];
      if (left & 4) run_lanes<4>(waiting[kind]);
      if (left & 2) run_lanes<2>(waiting[kind] + (left & 4));
      if (left & 1) run_lanes<1>(waiting[kind] + (left & 6));
    }
  }
};

}  // namespace

std::unique_ptr<Cmac> make_aesni_cmac() {
  if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("ssse3")) return nullptr;
  return std::make_unique<AesniCmac>();
}

}  // namespace passgate

#else

std::unique_ptr<passgate::Cmac> passgate::make_aesni_cmac() { return nullptr; }

#endif
