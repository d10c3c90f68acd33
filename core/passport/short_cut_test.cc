#include "core/passport/short_cut.hh"

#include <gtest/gtest.h>

#include "core/replay/testing.hh"

namespace passgate::passport {
namespace {

auto findings(const Check& check) {
  return std::tuple{Bytes(check.message, check.message + check.blocks * kBlockSize),
                    check.tail_length,
                    check.frame,
                    check.ip.header,
                    check.ip.length,
                    check.ip.header_length,
                    check.ip.v6,
                    check.shape,
                    check.at_destination,
                    check.field.bytes,
                    check.field.size,
                    check.previous,
                    check.flags,
                    check.parity};
}

// Whether it took the packet. If so, it must have found all that the rules find.
bool takes(Router& router, Bytes bytes) {
  static const ExternalPort port{77, {}, false, {}, {}};
  View view(router.state);
  Frame frame = frame_of(bytes);
  Check quick{}, full{};
  if (!inspect_usual(view, port, frame, quick)) return false;
  inspect(view, port, frame, full);
  EXPECT_EQ(findings(quick), findings(full)) << testing::PrintToString(bytes);
  return true;
}

// Of each family, with and without a sequence number, and with payloads around the 8 bytes that a MAC covers.
std::vector<Bytes> samples() {
  std::mt19937 random(1);
  std::vector<Bytes> chosen;
  Router plain(1);
  replay::Sender numbering;
  for (Router* source : {&plain, static_cast<Router*>(&numbering)}) {
    std::set<size_t> lengths;
    std::vector<Bytes> packets = traffic(random, 2000, 16);
    std::vector<Reason> reasons = stamp(*source, packets);
    for (size_t i = 0; i < packets.size(); i++) {
      size_t payload = ip_of(packets[i]).payload_length() - replay::shim_of(packets[i]).size();
      bool wanted = reasons[i] == Reason::shim && (payload == 7 || payload == 8 || payload == 16);
      if (wanted && lengths.insert(packets[i].size()).second) chosen.push_back(packets[i]);
    }
  }
  return chosen;
}

TEST(ShortCut, AgreesWithTheRulesOnEveryValueOfEveryByte) {
  Router transit(2), last(4);
  size_t taken = 0;
  for (const Bytes& sample : samples()) {
    for (size_t at = 2 * kEthernetAddressSize; at < sample.size(); at++) {
      for (unsigned value = 0; value < 256; value++) {
        Bytes bytes = sample;
        bytes[at] = value;
        Frame frame = frame_of(bytes);
        if (at / 2 != (kEthernetHeaderSize + ipv4::kChecksum) / 2) check_captured(frame);
        taken += takes(transit, bytes) + takes(last, bytes);
      }
      EXPECT_FALSE(takes(last, {sample.begin(), sample.begin() + static_cast<ptrdiff_t>(at)}));
      ASSERT_FALSE(HasFailure());
    }
  }
  EXPECT_GT(taken, 100'000U);
}

TEST(ShortCut, AgreesWithTheRulesOnMutatedPackets) {
  std::mt19937 random(2);
  Router source(1), transit(2), last(4);
  std::vector<Bytes> packets = traffic(random, 20000, 40);
  stamp(source, packets);
  mutate(random, packets);
  mutate(random, packets);
  size_t taken = 0;
  for (const Bytes& bytes : packets) taken += takes(transit, bytes) + takes(last, bytes);
  EXPECT_GT(taken, 2000U);
}

TEST(ShortCut, TakesNoFirstByteThatAnUnroutableAddressHas) {
  for (const char* text :
       {"0.1.2.3", "127.0.0.1", "169.254.0.1", "224.0.0.1", "255.255.255.255", "::1", "fe80::1", "ff02::1"}) {
    Address address = Address::parse(text);
    ASSERT_FALSE(address.routable());
    EXPECT_FALSE(kSurelyRoutable[address.v6][address.high >> 56]) << text;
  }
}

}  // namespace
}  // namespace passgate::passport
