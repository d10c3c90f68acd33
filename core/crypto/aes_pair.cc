#include "core/crypto/aes_pair.hh"

#include <cstdlib>
#include <mutex>

#include "core/crypto/ciphers.hh"

#if defined(__x86_64__)
#include <immintrin.h>
#endif

namespace passgate {
namespace {

using Schedule = AesPair::Schedule;

#if defined(__x86_64__)

// Only these functions use the extensions, so the rest of the program runs on any x86-64.
#define AESNI __attribute__((target("aes")))
#define VAES __attribute__((target("aes,avx2,vaes")))

constexpr size_t kRounds = AesPair::kRounds;

__m128i load(const Block& block) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(&block)); }
VAES __m256i load(const Block (&two)[2]) { return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(two)); }

Block to_block(__m128i value) {
  Block block;
  _mm_storeu_si128(reinterpret_cast<__m128i*>(&block), value);
  return block;
}

AESNI inline Block encrypt_one(const Schedule& schedule, unsigned key, const Block& block) {
  __m128i state = load(block) ^ load(schedule[0][key]);
#pragma GCC unroll 9
  for (size_t round = 1; round < kRounds; round++)
    state = _mm_aesenc_si128(state, load(schedule[round][key]));
  return to_block(_mm_aesenclast_si128(state, load(schedule[kRounds][key])));
}

AESNI Block decrypt_one(const Schedule& schedule, unsigned key, const Block& block) {
  __m128i state = load(block) ^ load(schedule[kRounds][key]);
  for (size_t round = kRounds - 1; round > 0; round--)
    state = _mm_aesdec_si128(state, _mm_aesimc_si128(load(schedule[round][key])));
  return to_block(_mm_aesdeclast_si128(state, load(schedule[0][key])));
}

// The jobs are independent and a turn of the loop is short, so the processor overlaps several by itself.
template <typename ScheduleOf>
VAES void encrypt_wide(AesPair::Job* jobs, size_t count, ScheduleOf schedule_of) {
  for (AesPair::Job* job = jobs; job != jobs + count; job++) {
    if (!job->keys) continue;
    const Schedule& schedule = schedule_of(*job);
    __m256i state = load(job->blocks) ^ load(schedule[0]);
#pragma GCC unroll 9
    for (size_t round = 1; round < kRounds; round++)
      state = _mm256_aesenc_epi128(state, load(schedule[round]));
    state = _mm256_aesenclast_epi128(state, load(schedule[kRounds]));
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(job->blocks), state);
  }
}

#else

// Never called
Block encrypt_one(const Schedule&, unsigned, const Block&) { std::abort(); }
Block decrypt_one(const Schedule&, unsigned, const Block&) { std::abort(); }
template <typename ScheduleOf>
void encrypt_wide(AesPair::Job*, size_t, ScheduleOf) {}

#endif

}  // namespace

struct AesPair::Portable {
  Portable(const Block& first, const Block& second)
      : encrypt{Aes128(first), Aes128(second)},
        decrypt{Aes128(first, Aes128::Direction::decrypt), Aes128(second, Aes128::Direction::decrypt)} {}

  Block run(const Aes128& cipher, const Block& block) {
    std::lock_guard guard(lock);
    return cipher(block);
  }

  Aes128 encrypt[2];
  Aes128 decrypt[2];
  std::mutex lock;  // OpenSSL's contexts serve one thread at a time
};

AesPair::AesPair(const Block& first, const Block& second, AesKernel kernel) {
  if (available(kernel) == AesKernel::openssl) {
    portable_ = std::make_unique<Portable>(first, second);
  } else {
    const ExpandedKey keys[] = {ExpandedKey(first), ExpandedKey(second)};
    for (size_t round = 0; round <= kRounds; round++) {
      for (unsigned key : {0, 1}) schedule_[round][key] = keys[key].rounds[round];
    }
  }
}

AesPair::~AesPair() = default;

void AesPair::encrypt(Job* jobs, size_t count, AesKernel kernel) {
  if (available(kernel) == AesKernel::vaes)
    return encrypt_wide(jobs, count, [](const Job& job) -> const Schedule& { return job.keys->schedule_; });
  for (Job* job = jobs; job != jobs + count; job++) {
    if (!job->keys) continue;
    for (unsigned key : {0, 1}) job->blocks[key] = job->keys->encrypt(key, job->blocks[key]);
  }
}

Block AesPair::encrypt(unsigned key, const Block& block) const {
  return portable_ ? portable_->run(portable_->encrypt[key], block) : encrypt_one(schedule_, key, block);
}

Block AesPair::decrypt(unsigned key, const Block& block) const {
  return portable_ ? portable_->run(portable_->decrypt[key], block) : decrypt_one(schedule_, key, block);
}

}  // namespace passgate
