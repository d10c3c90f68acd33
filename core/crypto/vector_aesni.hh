// A vector of one block, and the operations that the kernels need on it. One file includes only one of these.
#pragma once

#include <immintrin.h>

#define KERNEL __attribute__((target("aes,ssse3")))

namespace passgate {
namespace {  // NOLINT(cert-dcl59-cpp): each including file must get its own copy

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
KERNEL inline Vector repeat(__m128i block) { return block; }
KERNEL inline Vector shuffle(Vector value, Vector order) { return _mm_shuffle_epi8(value, order); }
KERNEL inline Vector middle_round(Vector state, Vector key) { return _mm_aesenc_si128(state, key); }
KERNEL inline Vector last_round(Vector state, Vector key) { return _mm_aesenclast_si128(state, key); }

}  // namespace
}  // namespace passgate
