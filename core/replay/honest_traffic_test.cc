// What replay suppression must leave alone, through the real stamper and verifier.
#include <gtest/gtest.h>

#include "core/replay/testing.hh"

namespace passgate::replay {
namespace {

class HonestTraffic : public testing::TestWithParam<Asn> {
 protected:
  bool at_destination() const { return GetParam() == kDestinationAs; }
  Bytes stamped(uint64_t time = kNow) { return sender.stamp(passport::traffic(random, 1, 100)[0], time); }

  std::mt19937 random{GetParam()};
  Sender sender;
  Gate gate{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Replay, HonestTraffic, testing::Values(kTransitAs, kDestinationAs), [](auto& info) {
  return info.param == kTransitAs ? "InTransit" : "AtTheDestination";
});

TEST_P(HonestTraffic, IdenticalPacketsThatWereEachStampedAllPass) {
  Sender other(1);  // its counter has the same values
  for (const Bytes& packet : passport::traffic(random, 100, 100)) {
    for (Sender* by : {&sender, &sender, &other, &other})
      EXPECT_TRUE(gate.verifies(by->stamp(packet, kNow), 0));
  }
}

// The worst case: a packet takes all of the jitter, and the one that overtakes it takes none.
TEST_P(HonestTraffic, ReorderingWithinTheJitterDropsNothing) {
  uint64_t start = kNow;
  auto survives = [&](uint64_t phase, uint64_t delay, int drift) {
    start += kSecond;
    Bytes slow = stamped(start + phase);
    Bytes fast = stamped(start + phase + delay * (100 + drift) / 100);
    gate.restart_without_windows();
    return gate.verifies(fast, delay) && gate.verifies(slow, delay);
  };
  for (uint64_t phase : {uint64_t{0}, kDefaultInterval / 2, kDefaultInterval - 1}) {
    for (int drift : {-5, 0, 5}) EXPECT_TRUE(survives(phase, gate.replay_settings.jitter, drift));
    EXPECT_FALSE(survives(phase, 120 * kMillisecond, 0));
  }
}

TEST_P(HonestTraffic, ASlowSourceIsStillHeardAfterAnIdleDay) {
  constexpr uint64_t kDay = 86'400 * kSecond;
  Bytes recorded = stamped();
  EXPECT_TRUE(gate.verifies(recorded, 0));
  EXPECT_EQ(gate.offer(recorded, kDay), Reason::replay_stale);
  EXPECT_TRUE(gate.verifies(stamped(kNow + kDay / 100 * 95), kDay));
}

TEST_P(HonestTraffic, ANewKeyForgivesAClockThatWasSetBack) {
  EXPECT_TRUE(gate.verifies(stamped(), 0));
  Sender restarted;
  Bytes packet = passport::traffic(random, 1, 100)[0];
  EXPECT_EQ(gate.offer(restarted.stamp(packet, kNow - 3600 * kSecond), 0), Reason::replay_stale);
  restarted.set_key(GetParam(), passport::stamp_place(0), {0xEE});
  gate.set_key(kSourceAs, passport::verify_place(0, 0), {0xEE});
  EXPECT_TRUE(gate.verifies(restarted.stamp(packet, kNow - 3600 * kSecond), 0));
}

TEST_P(HonestTraffic, ARunningStamperNeverGoesBack) {
  EXPECT_TRUE(gate.verifies(stamped(), 0));
  EXPECT_TRUE(gate.verifies(stamped(kNow - 3600 * kSecond), 0));
}

TEST_P(HonestTraffic, ADemotedCopyNeverSuppressesItsOriginal) {
  for (int i = 0; i < 100; i++) {
    Bytes packet = stamped();
    Reason first = at_destination() ? Reason::demoted_delivered : Reason::demoted_upstream;
    Reason later = at_destination() ? Reason::replay_duplicate : Reason::demoted_upstream;
    EXPECT_EQ(gate.offer(demoted(packet), 0), first);
    EXPECT_EQ(gate.offer(demoted(packet), 0), later);
    EXPECT_TRUE(gate.verifies(packet, 0));
    EXPECT_EQ(gate.offer(packet, 0), Reason::replay_duplicate);
  }
}

TEST_P(HonestTraffic, UnverifiedPacketsTouchNoState) {
  Bytes packet = stamped();
  Bytes far_ahead = packet, wrong_macs = packet;
  store32(shim_of(far_ahead).bytes + passport::Shim::kSequenceOffset, shim_of(packet).sequence() + 1'000'000);
  shim_of(wrong_macs).destination_mac()[1] ^= 1;
  shim_of(wrong_macs).slot(0)[1] ^= 1;
  Reason forged = at_destination() ? Reason::bad_destination_mac : Reason::bad_transit_mac;
  for (const Bytes& forgery : {far_ahead, wrong_macs}) EXPECT_EQ(gate.offer(forgery, 3600 * kSecond), forged);
  EXPECT_FALSE(gate.verifies(demoted(far_ahead), 0));
  EXPECT_FALSE(gate.verifies(passport::traffic(random, 1, 100)[0], 0));

  EXPECT_EQ(gate.suppressor->gauges().sources, 0U);
  EXPECT_EQ(gate.suppressor->gauges().fill, 0);
  EXPECT_TRUE(gate.verifies(packet, 0));
  EXPECT_EQ(gate.suppressor->gauges().sources, 1U);
  EXPECT_GT(gate.suppressor->gauges().fill, 0);
}

TEST_P(HonestTraffic, APacketWithoutANumberKeepsItsVerdict) {
  Router plain(kSourceAs);
  std::vector<Bytes> packets = passport::traffic(random, 1, 100);
  passport::stamp(plain, packets);
  EXPECT_TRUE(gate.verifies(packets[0], 0));
  EXPECT_TRUE(gate.verifies(packets[0], 0));
  EXPECT_EQ(gate.suppressor->gauges().sources, 0U);
}

TEST_P(HonestTraffic, AFullTableDemotesNewcomersAndForgetsNobody) {
  Gate small(GetParam(), small_settings(), 1);
  Bytes known = stamped();
  EXPECT_TRUE(small.verifies(known, 0));
  EXPECT_EQ(small.offer(Sender(1).stamp(passport::traffic(random, 1, 100)[0], kNow), 0),
            Reason::replay_table_full);
  EXPECT_EQ(small.offer(known, 0), Reason::replay_duplicate);
  EXPECT_TRUE(small.verifies(stamped(), 0));
}

TEST_P(HonestTraffic, OfCopiesInOneBatchTheFirstPasses) {
  std::vector<Bytes> packets(kMaxBatch, stamped());
  std::vector<Reason> expected(kMaxBatch, Reason::replay_duplicate);
  expected[0] = at_destination() ? Reason::destination_ok : Reason::transit_ok;
  EXPECT_EQ(passport::verify(gate, packets), expected);
}

}  // namespace
}  // namespace passgate::replay
