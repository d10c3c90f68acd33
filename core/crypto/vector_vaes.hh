// A vector of two blocks, and the operations that the kernels need on it. One file includes only one of
// these.
#pragma once

#include <immintrin.h>

#include <initializer_list>

#define KERNEL __attribute__((target("aes,avx2,vaes")))

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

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
KERNEL inline Vector repeat(__m128i block) {
  return _mm256_set_epi64x(block[1], block[0], block[1], block[0]);
}
KERNEL inline Vector shuffle(Vector value, Vector order) { return _mm256_shuffle_epi8(value, order); }
// In each block's place, the words of the first or the second half of both, in turns.
KERNEL inline Vector interleave(size_t half, Vector one, Vector other) {
  return half ? _mm256_unpackhi_epi32(one, other) : _mm256_unpacklo_epi32(one, other);
}
// Swaps rows and columns in each block's place: word j of vector i becomes word i of vector j.
KERNEL inline void transpose(const Vector* from, Vector* to) {
  Vector low[2], high[2];
  for (int pair : {0, 1}) {
    low[pair] = interleave(0, from[2 * pair], from[2 * pair + 1]);
    high[pair] = interleave(1, from[2 * pair], from[2 * pair + 1]);
  }
  to[0] = _mm256_unpacklo_epi64(low[0], low[1]);
  to[1] = _mm256_unpackhi_epi64(low[0], low[1]);
  to[2] = _mm256_unpacklo_epi64(high[0], high[1]);
  to[3] = _mm256_unpackhi_epi64(high[0], high[1]);
}
KERNEL inline Vector middle_round(Vector state, Vector key) { return _mm256_aesenc_epi128(state, key); }
KERNEL inline Vector last_round(Vector state, Vector key) { return _mm256_aesenclast_epi128(state, key); }

}  // namespace
}  // namespace passgate
