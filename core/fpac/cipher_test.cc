#include "core/fpac/cipher.hh"

#include <gtest/gtest.h>

#include <random>

namespace passgate::fpac {
namespace {

// Replaces each byte, from the second lowest upwards, by its XOR with the result's byte below it. The paper
// prints this rule for encoding, and for decoding as well.
uint64_t printed_rule(uint64_t number) {
  for (unsigned shift = 8; shift < 64; shift += 8) number ^= (number >> (shift - 8) & 0xFF) << shift;
  return number;
}

TEST(FpacChain, IsThePapersAndHasAnInverse) {
  EXPECT_EQ(chain(0x08040201), 0x0F0F0F0F0F070301U);
  std::mt19937_64 random(1);
  for (int i = 0; i < 10'000; i++) {
    uint64_t number = random();
    ASSERT_EQ(chain(number), printed_rule(number));
    ASSERT_EQ(unchain(chain(number)), number);
    ASSERT_EQ(static_cast<uint32_t>(unchain(static_cast<uint32_t>(chain(number)))),
              static_cast<uint32_t>(number));
  }
}

// It gives the third byte XORed with the first, and the fourth with the second.
TEST(FpacChain, ThePapersPrintedDecodingIsNoInverse) {
  for (uint32_t number = 0x12340001; number < 0x12350000; number++) {
    ASSERT_NE(static_cast<uint32_t>(printed_rule(chain(number))), number);
  }
}

TEST(FpacCipher, EachRoundAndTagShufflesTheWholeSendWindowAnew) {
  Cipher cipher({1}, {});
  std::vector<uint16_t> order = cipher.order(0, 0);
  EXPECT_EQ(order, Cipher({1}, {}).order(0, 0));
  EXPECT_NE(order, Cipher({2}, {}).order(0, 0));
  EXPECT_NE(order, cipher.order(1, 0));
  EXPECT_NE(order, cipher.order(0, 1));
  std::sort(order.begin(), order.end());
  ASSERT_EQ(order.size(), Cipher::kSendWindow);
  for (size_t i = 0; i < order.size(); i++) ASSERT_EQ(order[i], i);
}

}  // namespace
}  // namespace passgate::fpac
