// The kernel of cmac_lanes.hh with one block in a vector.
#include "core/crypto/cmac_kernels.hh"

#if defined(__x86_64__)
#include <immintrin.h>

#define KERNEL __attribute__((target("aes,ssse3")))

namespace passgate {
namespace {

using Vector = __m128i;

template <typename Place>
KERNEL Vector gather(Place place) {
  return _mm_loadu_si128(reinterpret_cast<const __m128i*>(place(0)));
}
template <typename Place>
KERNEL void scatter(Vector value, Place place) {
  _mm_storeu_si128(reinterpret_cast<__m128i*>(place(0)), value);
}
template <int kBytes>
KERNEL Vector shift_up(Vector value) {
  return _mm_slli_si128(value, kBytes);
}
KERNEL Vector repeat(__m128i block) { return block; }
KERNEL Vector shuffle(Vector value, Vector order) { return _mm_shuffle_epi8(value, order); }
KERNEL Vector middle_round(Vector state, Vector key) { return _mm_aesenc_si128(state, key); }
KERNEL Vector last_round(Vector state, Vector key) { return _mm_aesenclast_si128(state, key); }

}  // namespace
}  // namespace passgate

#include "core/crypto/cmac_lanes.hh"
#endif

std::unique_ptr<passgate::Cmac> passgate::make_aesni_cmac() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("aes") && __builtin_cpu_supports("ssse3")) return std::make_unique<LanesCmac>();
#endif
  return nullptr;
}
