// Exact division by a number that is known beforehand, in a form that the compiler can put into vectors.
#pragma once

#include <cstdint>
#include <cstring>

namespace passgate {

// Less half of (divisor - 1), a number has its quotient as the nearest integer, with half a unit of the
// number to spare. Rounding the reciprocal and the product costs at most a quarter.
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
