// The kernel of cmac_lanes.hh with two blocks in a vector.
#include "core/crypto/aes_pair.hh"
#include "core/crypto/cmac_kernels.hh"

#if defined(__x86_64__)

#include <immintrin.h>

#define KERNEL __attribute__((target("aes,avx2,vaes")))

namespace passgate {
namespace {

using Vector = __m256i;

template <typename Place>
KERNEL Vector gather(Place place) {
  return _mm256_loadu2_m128i(reinterpret_cast<const __m128i*>(place(1)),
                             reinterpret_cast<const __m128i*>(place(0)));
}
template <typename Place>
KERNEL void scatter(Vector value, Place place) {
  _mm256_storeu2_m128i(reinterpret_cast<__m128i*>(place(1)), reinterpret_cast<__m128i*>(place(0)), value);
}
template <int kBytes>
KERNEL Vector shift_up(Vector value) {
  return _mm256_slli_si256(value, kBytes);
}
KERNEL Vector repeat(__m128i block) { return _mm256_set_epi64x(block[1], block[0], block[1], block[0]); }
KERNEL Vector shuffle(Vector value, Vector order) { return _mm256_shuffle_epi8(value, order); }
KERNEL Vector middle_round(Vector state, Vector key) { return _mm256_aesenc_epi128(state, key); }
KERNEL Vector last_round(Vector state, Vector key) { return _mm256_aesenclast_epi128(state, key); }

}  // namespace
}  // namespace passgate

#include "core/crypto/cmac_lanes.hh"
#endif

std::unique_ptr<passgate::Cmac> passgate::make_vaes_cmac() {
#if defined(__x86_64__)
  if (available(AesKernel::vaes) == AesKernel::vaes) return std::make_unique<LanesCmac>();
#endif
  return nullptr;
}
