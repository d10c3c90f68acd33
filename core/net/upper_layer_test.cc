#include "core/net/upper_layer.hh"

#include <gtest/gtest.h>

#include "core/testing.hh"

namespace passgate {
namespace {

using namespace protocol;

// In words: the protocol, what kind of fragment the packet is, and the bytes from the upper layer on.
std::string found(bool v6, uint8_t first, const std::string& payload, uint16_t fragment_field = 0,
                  Ipv4Ipsec ipsec = Ipv4Ipsec::stop) {
  Bytes bytes = from_hex(std::string(2 * fixed_header_size(v6), '0') + payload);
  Address address = Address::parse(v6 ? "2001:db8::1" : "192.0.2.1");
  IpPacket ip = write_ip_header(bytes.data(), bytes.size(), first, 64, address, address);
  if (!v6) store16(ip.header + ipv4::kFragment, fragment_field);
  UpperLayer upper = find_upper_layer(ip, ipsec);
  EXPECT_EQ(upper.data + upper.size, ip.end());
  std::string words = upper.protocol ? std::to_string(*upper.protocol) : "hidden";
  if (upper.fragment) words += upper.later_fragment ? " later" : " first";
  return words + (upper.reached ? " " + std::to_string(upper.size) : " unreached");
}

// Each of these begins with the next header's type.
std::string options(const std::string& next) { return next + "00000000000000"; }
std::string authentication(const std::string& next) { return next + "0100000000000000000000"; }
std::string first_fragment(const std::string& next) { return next + "00000100000007"; }
std::string later_fragment(const std::string& next) { return next + "00000800000007"; }
const std::string kFour = "01020304";

TEST(UpperLayer, LiesBehindEveryKindOfExtensionHeader) {
  EXPECT_EQ(found(true, kUdp, kFour), "17 4");
  std::string chain = options("00") + options("2b") + options("33") + authentication("2c");
  EXPECT_EQ(found(true, kDestinationOptions, chain + first_fragment("11") + kFour), "17 first 4");
  EXPECT_EQ(found(true, kRouting, "0601" + std::string(28, '0')), "6 0");
}

TEST(UpperLayer, LiesBehindIpsecInIpv4OnlyOnRequest) {
  EXPECT_EQ(found(false, kAuthentication, authentication("11") + kFour), "51 16");
  EXPECT_EQ(found(false, kAuthentication, authentication("11") + kFour, 0, Ipv4Ipsec::enter), "17 4");
  EXPECT_EQ(found(false, kDestinationOptions, options("11"), 0, Ipv4Ipsec::enter), "60 8");
}

TEST(UpperLayer, IsNotLookedForInALaterFragment) {
  EXPECT_EQ(found(true, kFragment, later_fragment("3c") + options("11")), "60 later 8");
  EXPECT_EQ(found(false, kAuthentication, authentication("11"), 1, Ipv4Ipsec::enter), "51 later 12");
  EXPECT_EQ(found(false, kUdp, kFour, ipv4::kMoreFragments), "17 first 4");
}

TEST(UpperLayer, IsHiddenByAnOffsetInASecondFragmentHeader) {
  EXPECT_EQ(found(true, kFragment, first_fragment("2c") + later_fragment("06") + kFour),
            "hidden first unreached");
  EXPECT_EQ(found(true, kFragment, first_fragment("2c") + first_fragment("06") + kFour), "6 first 4");
}

TEST(UpperLayer, IsNotReachedIfTheHeadersRunPastTheEnd) {
  EXPECT_EQ(found(true, kRouting, "11000000000000"), "hidden unreached");
  EXPECT_EQ(found(true, kRouting, "0601000000000000"), "6 unreached");
  EXPECT_EQ(found(true, kRouting, "3c01000000000000"), "hidden unreached");
}

TEST(UpperLayer, MayBeAnythingIfHiddenAndNothingInALaterFragment) {
  EXPECT_TRUE((UpperLayer{std::nullopt, nullptr, 0, true, false, false}.may_be(kUdp)));
  EXPECT_TRUE((UpperLayer{kUdp, nullptr, 0, true, false, true}.may_be(kUdp)));
  EXPECT_FALSE((UpperLayer{kTcp, nullptr, 0, true, false, true}.may_be(kUdp)));
  EXPECT_FALSE((UpperLayer{kUdp, nullptr, 0, true, true, true}.may_be(kUdp)));
}

}  // namespace
}  // namespace passgate
