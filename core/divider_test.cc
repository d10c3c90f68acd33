#include "core/divider.hh"

#include <gtest/gtest.h>

#include <random>

namespace passgate {
namespace {

TEST(Divider, IsExactOnBothSidesOfEveryMultiple) {
  std::mt19937_64 random(1);
  auto up_to_limit = [&] { return static_cast<int64_t>(random() % Divider::kLimit) >> random() % 49; };
  for (int trial = 0; trial < 200'000; trial++) {
    int64_t divisor = std::max<int64_t>(up_to_limit(), 1);
    int64_t number = trial % 2 ? Divider::kLimit - 1 - up_to_limit() % 1000 : up_to_limit();
    Divider divider(divisor);
    for (int64_t quotient : {number / divisor, -(number / divisor)}) {
      ASSERT_EQ(divider.quotient(quotient * divisor), quotient) << divisor;
      ASSERT_EQ(divider.quotient(quotient * divisor - 1), quotient - 1) << divisor;
    }
    ASSERT_EQ(divider.quotient(number), number / divisor) << number << " " << divisor;
  }
}

}  // namespace
}  // namespace passgate
