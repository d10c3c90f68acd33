// Exact division by a number that is known beforehand, in a form that the compiler can put into vectors.
#pragma once

#include <cstdint>
#include <cstring>

#if defined(__FAST_MATH__) || defined(__ASSOCIATIVE_MATH__)
#error "Passgate needs exact floating point: build it without -Ofast, -ffast-math and -fassociative-math"
#endif

namespace passgate {

// n / d, rounded down, is the integer nearest to (n - (d - 1) / 2) / d, with a margin of 1 / 2d. Below the
// limit, floating point uses up at most half of that.
class Divider {
 public:
  static constexpr int64_t kLimit = int64_t{1} << 49;  // for the size of both numbers

  explicit Divider(int64_t divisor)
      : half_(static_cast<double>(divisor - 1) / 2), reciprocal_(1 / static_cast<double>(divisor)) {}

  // Rounded down, also below zero.
  int64_t quotient(int64_t number) const {
    double real = same_bits<double>(number + same_bits<int64_t>(kBias)) - kBias;
    return same_bits<int64_t>((real - half_) * reciprocal_ + kBias) - same_bits<int64_t>(kBias);
  }

 private:
  // The doubles near this are the integers, and their bits count up. AVX2 cannot convert in any other way.
  static constexpr double kBias = 0x1.8p52;

  template <typename To, typename From>
  static To same_bits(From from) {
    To to;
    std::memcpy(&to, &from, sizeof to);
    return to;
  }

  double half_, reciprocal_;
};

}  // namespace passgate
