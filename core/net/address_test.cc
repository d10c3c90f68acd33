#include "core/net/address.hh"

#include <gtest/gtest.h>

#include "core/testing.hh"

namespace passgate {
namespace {

TEST(Address, IsRoutableOutsideTheSpecialRanges) {
  for (const char* text : {"1.0.0.0", "10.0.0.1", "126.255.255.255", "169.253.0.1", "169.255.0.1",
                           "223.255.255.255", "::2", "2001:db8::1", "fe7f::1", "fec0::1"}) {
    EXPECT_TRUE(Address::parse(text).routable()) << text;
  }
  for (const char* text : {"0.1.2.3", "127.0.0.1", "169.254.9.9", "224.0.0.0", "255.255.255.255", "::", "::1",
                           "fe80::1", "febf::1", "ff0e::1"}) {
    EXPECT_FALSE(Address::parse(text).routable()) << text;
  }
}

TEST(Prefix, ErrorsNameTheCause) {
  auto error = [](const char* text) { return error_of([&] { Prefix::parse(text); }); };
  EXPECT_EQ(error("10.0.0.0"), "'10.0.0.0' is not of the form ADDRESS/LENGTH");
  EXPECT_EQ(error("10.0.0/8"), "'10.0.0' is not an IP address");
  EXPECT_EQ(error("10.0.0.0/33"), "'33' is not a prefix length (0 to 32)");
  EXPECT_EQ(error("2001:db8::1/127"), "'2001:db8::1/127' has bits set past its length");
}

TEST(PrefixSet, HoldsNestedPrefixesInEitherOrder) {
  for (const char* list : {"10.0.0.0/8 10.1.0.0/16 192.0.2.0/30", "192.0.2.0/30 10.1.0.0/16 10.0.0.0/8",
                           "10.3.0.0/16 10.0.0.0/16 192.0.2.0/30 10.0.0.0/8 10.0.0.0/9"}) {
    PrefixSet set;
    for (std::string_view word : split(list)) set.add(Prefix::parse(word));
    for (const char* text : {"10.0.0.0", "10.1.2.3", "10.2.0.0", "192.0.2.3"}) {
      EXPECT_TRUE(set.contains(Address::parse(text))) << text;
    }
    for (const char* text : {"9.255.255.255", "11.0.0.0", "192.0.2.4", "a00::"}) {
      EXPECT_FALSE(set.contains(Address::parse(text))) << text;
    }
  }
}

}  // namespace
}  // namespace passgate
