// FPAC together with Passport, mainly for the sanitizers. The expected bytes are in the vector corpus.
#include <gtest/gtest.h>

#include "core/fpac/testing.hh"
#include "core/net/icmp.hh"
#include "core/passport/strip.hh"

namespace passgate::fpac {
namespace {

using passport::distinct;
using passport::each;
using passport::Router;

std::vector<Reason> strip_codes(std::vector<Bytes>& packets) {
  return each(packets, [](Frame& frame) { frame.conclude(strip(passport::kDefaultProtocol, frame)); });
}

std::set<Reason> classes(Node& node, std::vector<Bytes> packets) {
  return distinct(each(packets, [&](Frame& frame) { classify(node.table, frame); }));
}

void strip_shims(Router& router, std::vector<Bytes>& packets) {
  each(packets,
       [&](Frame& frame) { class_and_strip(passport::View(router.state), passport::Strip::all, frame); });
}

TEST(FpacSteps, ACodeHoldsAtEveryHopAndLeavesNoTrace) {
  for (const char* words : {"", "attached", "profile=blowfish", "profile=blowfish attached"}) {
    SCOPED_TRACE(words);
    std::mt19937 random(1);
    Router source(1), second(2), last(4);
    std::vector<Bytes> sent = passport::traffic(random, 500, 1000);
    std::vector<Bytes> packets = sent;
    auto admitted_by_a_new_hop = [&] {
      Node hop(with_secret(words));
      return classes(hop, packets) == std::set{Reason::fpac_ok};
    };
    EXPECT_EQ(distinct(Node(with_secret(words)).stamp(packets)), std::set{Reason::fpac_stamped});
    EXPECT_TRUE(admitted_by_a_new_hop());
    EXPECT_EQ(distinct(passport::stamp(source, packets)), (std::set{Reason::shim, Reason::tunnel}));
    EXPECT_TRUE(admitted_by_a_new_hop());
    EXPECT_EQ(distinct(verify(second, packets)), std::set{Reason::transit_ok});
    EXPECT_EQ(distinct(verify(last, packets)), std::set{Reason::destination_ok});
    EXPECT_TRUE(admitted_by_a_new_hop());
    strip_shims(last, packets);
    EXPECT_TRUE(admitted_by_a_new_hop());
    EXPECT_EQ(distinct(strip_codes(packets)), std::set{Reason::fpac_stripped});
    EXPECT_EQ(packets, sent);
  }
}

TEST(FpacSteps, NothingExceedsTheMtuAndNoPieceRepeatsACode) {
  std::mt19937 random(2);
  Router source(1), last(4);
  Node sender(with_secret()), verifier(with_secret());
  std::vector<Bytes> packets = passport::traffic(random, 4000, 1600);
  EXPECT_EQ(distinct(sender.stamp(packets)),
            (std::set{Reason::fpac_stamped, Reason::fpac_no_room, Reason::too_big}));
  EXPECT_TRUE(distinct(passport::stamp(source, packets)).count(Reason::split));
  for (const Bytes& bytes : packets) ASSERT_LE(bytes.size(), kEthernetHeaderSize + passport::kMtu);
  EXPECT_EQ(classes(verifier, packets), (std::set{Reason::fpac_ok, Reason::unreserved}));
  EXPECT_EQ(distinct(verify(last, packets)), std::set{Reason::destination_ok});
}

TEST(FpacSteps, NoStepReadsPastAMutatedPacket) {
  for (const char* words : {"attached", "profile=blowfish attached"}) {
    SCOPED_TRACE(words);
    std::mt19937 random(3);
    Router source(1), last(4);
    Node sender(with_secret(words)), verifier(with_secret(words));
    std::vector<Bytes> packets = passport::traffic(random, 8000, 100);
    sender.stamp(packets);

    std::vector<Bytes> errors;
    for (Bytes quoted : packets) {
      IpPacket ip = passport::ip_of(quoted);
      ip.length = std::min<uint32_t>(ip.length, random() % 120);
      if (ip.length) ip.header[random() % ip.length] ^= 1 << random() % 8;
      errors.push_back(make_too_big(passport::frame_of(quoted), ip, passport::host(3, ip.v6), 1400));
    }
    EXPECT_EQ(distinct(strip_codes(errors)), (std::set{Reason::untouched, Reason::mtu_lowered}));

    // A damaged code is just an option, so the second stamp meets all kinds of them.
    passport::mutate(random, packets);
    std::set<Reason> restamping = distinct(sender.stamp(packets));
    EXPECT_TRUE(restamping.count(Reason::has_code) && restamping.count(Reason::fpac_stamped));
    passport::stamp(source, packets);
    passport::mutate(random, packets);
    std::set<Reason> seen = classes(verifier, packets);
    EXPECT_TRUE(seen.count(Reason::fpac_ok) && seen.count(Reason::fpac_forged) &&
                seen.count(Reason::unreserved));
    verify(last, packets);
    strip_shims(last, packets);
    passport::mutate(random, packets);
    EXPECT_EQ(distinct(strip_codes(packets)), (std::set{Reason::untouched, Reason::fpac_stripped}));
  }
}

}  // namespace
}  // namespace passgate::fpac
