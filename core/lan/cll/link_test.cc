// The link's behaviour over time. tests/cll holds its bytes and its rules to the model.
#include <gtest/gtest.h>

#include <set>

#include "core/lan/cll/testing.hh"

namespace passgate::cll {
namespace {

using Frames = std::vector<Bytes>;

bool is(Kind kind, const Bytes& frame) { return Kind{frame[kKindAt]} == kind; }

class Cll : public testing::Test, public Lan {
 protected:
  void SetUp() override { reset({}); }
  void reset(const Settings& settings) {
    for (uint32_t host : {1, 2, 3}) add(host, settings);
    capture.clear();
  }

  Frames& delivered(uint32_t host) { return (*this)[host].delivered; }
  Stats& stats(uint32_t host) { return link(host).stats(); }
  Frames captured(Kind kind) {
    Frames found;
    std::copy_if(capture.begin(), capture.end(), std::back_inserter(found),
                 [&](auto& it) { return is(kind, it); });
    return found;
  }
  void lose_first(Kind kind) {
    copies = [kind, lost = false](const Bytes& frame) mutable {
      return !is(kind, frame) || std::exchange(lost, true);
    };
  }

  // Numbered datagrams from 1 to 2, and back if `both_ways`. Each must arrive exactly once.
  void expect_no_loss(uint32_t count, uint64_t gap, bool both_ways,
                      const std::function<void()>& meanwhile = {}) {
    std::multiset<Bytes> sent[3];
    for (uint32_t host : {1, 2}) delivered(host).clear();
    for (uint32_t i = 0; i < count; i++) {
      send(1, *sent[2].insert(datagram(1, mac_of(2), i)));
      if (both_ways) send(2, *sent[1].insert(datagram(2, mac_of(1), i)));
      if (meanwhile) meanwhile();
      run(gap, gap / 4);
    }
    run(kSecond, 10 * kMillisecond);
    for (uint32_t host : {1, 2}) {
      EXPECT_TRUE(std::multiset(delivered(host).begin(), delivered(host).end()) == sent[host])
          << host << " got " << delivered(host).size() << " of " << count;
    }
  }
};

TEST_F(Cll, ArpTakesOneHandshakeForBothDirections) {
  EXPECT_EQ(send(1, arp_request(1, 2)), Reason::cll_resolving);
  run(10 * kMillisecond);
  send(2, arp_request(2, 1));
  EXPECT_EQ(delivered(1), Frames{arp_reply(ip_of(2), mac_of(2), ip_of(1), mac_of(1))});
  EXPECT_EQ(delivered(2), Frames{arp_reply(ip_of(1), mac_of(1), ip_of(2), mac_of(2))});
  EXPECT_EQ(capture.size(), 3);  // request, reply, hello
  EXPECT_EQ(stats(3).checks, 0);

  run(4 * kSecond, kSecond);  // by now it may be gone
  send(2, arp_request(2, 1));
  EXPECT_EQ(captured(Kind::request).size(), 2);
}

TEST_F(Cll, ALostReplyIsSentAgainWithoutAnotherCheck) {
  lose_first(Kind::reply);
  expect_no_loss(3, kMillisecond, false);
  ASSERT_EQ(captured(Kind::reply).size(), 2);
  EXPECT_EQ(captured(Kind::reply)[0], captured(Kind::reply)[1]);
  EXPECT_EQ(stats(2).checks, 1);
  EXPECT_EQ(receive(2, captured(Kind::request)[0]), Reason::cll_replayed);
}

TEST_F(Cll, CopiesOfARequestAreNotAmplified) {
  Bytes request = intercept(1, arp_request(1, 2));
  EXPECT_EQ(receive(2, request), Reason::cll_request_ok);
  for (int i = 0; i < 100; i++) EXPECT_EQ(receive(2, request), Reason::cll_retransmission);
  EXPECT_EQ(captured(Kind::reply).size(), 1);
}

TEST_F(Cll, AResponderDoesNotUseAnUnconfirmedSession) {
  lose_first(Kind::unicast);
  meet(1, 2);
  EXPECT_EQ(send(2, datagram(2, mac_of(1))), Reason::cll_held);
  run(10 * kMillisecond);
  EXPECT_EQ(delivered(1), Frames{datagram(2, mac_of(1))});
}

TEST_F(Cll, AHandshakeGivesUp) {
  send(1, datagram(1, mac_of(9)));
  run(4 * kSecond);
  EXPECT_EQ(capture, Frames(12, capture[0]));
  EXPECT_EQ(stats(1).failed, 1);
  EXPECT_EQ(stats(1).held_dropped, 1);
}

TEST_F(Cll, TheHigherMacWinsAConflict) {
  send(1, arp_request(1, 2));
  send(2, arp_request(2, 1));
  run(kSecond);
  EXPECT_EQ(stats(2).completed, 1);
  EXPECT_EQ(stats(2).answered, 0);
  EXPECT_EQ(stats(1).yielded, 1);
  for (uint32_t host : {1, 2}) EXPECT_EQ(delivered(host).size(), 1);
}

TEST_F(Cll, AWinnerWhoseRequestsAreLostGivesWay) {
  copies = [](const Bytes& frame) {
    return !is(Kind::request, frame) || source_of(frame.data()) != mac_of(2);
  };
  expect_no_loss(3, kMillisecond, true);
}

TEST_F(Cll, RolloversLoseNothingUnderReorderingAndDuplication) {
  for (bool both_ways : {false, true}) {
    Settings settings;
    settings.encrypt = both_ways;
    settings.rollover = 200 * kMillisecond;
    reset(settings);
    jitter = 30 * kMillisecond;
    copies = [this](const Bytes&) { return 1 + random() % 2; };
    expect_no_loss(1000, 4 * kMillisecond, both_ways);
    EXPECT_GE(stats(1).rollovers + stats(2).rollovers, 15);
  }
}

TEST_F(Cll, RolloversLoseNothingWhenTheirOwnFramesAreLost) {
  Settings settings;
  settings.rollover = 200 * kMillisecond;
  settings.retry = 50 * kMillisecond;
  reset(settings);
  meet(1, 2);
  jitter = 10 * kMillisecond;
  const size_t data_size = datagram(1, 0).size() + unicast::kOverhead;
  copies = [&](const Bytes& frame) { return frame.size() == data_size || random() % 2; };
  expect_no_loss(2000, 4 * kMillisecond, true);
  EXPECT_GE(stats(1).rollovers + stats(2).rollovers, 15);
}

TEST_F(Cll, AFloodOfForgeriesSpendsOnlyItsOwnBudget) {
  Settings settings;
  settings.checks = 100;
  reset(settings);
  meet(1, 2);
  Bytes forged = intercept(3, arp_request(3, 2));
  forged.back() ^= 1;
  link(3).forget();
  std::map<Reason, int> reasons;
  link(1).roll_over(now);
  expect_no_loss(100, 4 * kMillisecond, true, [&] {
    for (int i = 0; i < 20; i++) reasons[receive(2, forged)]++;
  });
  EXPECT_NEAR(reasons[Reason::cll_bad_signature], 10 + 40, 1);
  EXPECT_EQ(reasons[Reason::cll_over_budget], 2000 - stats(2).failed_checks);
  EXPECT_EQ(stats(1).rollovers, 1);

  for (int i = 0; i < 10; i++) receive(2, forged);
  EXPECT_EQ(receive(2, forged), Reason::cll_over_budget);
  EXPECT_EQ(receive(2, intercept(3, datagram(3, kBroadcast))), Reason::cll_signed_ok);
}

TEST_F(Cll, BroadcastsHaveABudget) {
  Settings settings;
  settings.broadcast_checks = 20;
  reset(settings);
  for (int i = 0; i < 5; i++) send(1, datagram(1, kBroadcast));
  run(kMillisecond);
  EXPECT_EQ(delivered(2).size(), 2);
}

TEST_F(Cll, KeysEndIfTheyCannotBeReplaced) {
  meet(1, 2);
  Bytes late = intercept(1, datagram(1, mac_of(2)));
  run(1860 * kSecond, 60 * kSecond);
  EXPECT_EQ(send(1, datagram(1, mac_of(2))), Reason::cll_held);
  EXPECT_EQ(receive(2, late), Reason::cll_no_session);
}

TEST_F(Cll, ShortLeasesAreRenewedWithoutLossAndThenEnd) {
  for (uint32_t leased : {1, 2}) {
    reset({});
    uint64_t due = now;
    auto renew = [&] {
      if (now < due) return;
      link(leased).install(certify(leased, {now + 120 * kSecond}));
      due = now + 60 * kSecond;
    };
    renew();
    meet(1, 2);
    expect_no_loss(1000, 400 * kMillisecond, false, renew);
    EXPECT_EQ(captured(Kind::request).size(), 1);  // all later ones were rollovers

    // Its holder's clock says that it still runs.
    run(120 * kSecond, kSecond);
    (*this)[leased].clock_error = -100 * static_cast<int64_t>(kSecond);
    EXPECT_EQ(receive(3, intercept(leased, arp_request(leased, 3))), Reason::cll_expired);
    EXPECT_EQ(send(3 - leased, datagram(3 - leased, mac_of(leased))), Reason::cll_held);
  }
}

TEST_F(Cll, NewRolesReachPeersWithTheNextFrame) {
  meet(1, 2);
  link(1).install(certify(1, {kDawn + 600 * kSecond, Certificate::kRouter}));
  expect_no_loss(1, kMillisecond, false);
  EXPECT_EQ(link(2).peers_text(now), "02:00:00:00:00:01 10.0.0.1 authenticated router\n");
}

TEST_F(Cll, ALeaseCannotTakeOverAFixedHostsMac) {
  Credential lease = certify(3, {kDawn + 600 * kSecond, Certificate::kLease, mac_of(1), key_of(9)});
  Credential server = certify(9, {kDawn + 600 * kSecond, Certificate::kDhcpServer});
  lease.insert(lease.end(), server.begin(), server.end());
  meet(1, 2);
  link(3).install(lease);
  link(3).connect(ip_of(2), now);
  run(kMillisecond);
  EXPECT_EQ(receive(2, capture.back()), Reason::cll_bad_certificate);
  add(2);  // one that has never met the owner cannot tell
  EXPECT_EQ(receive(2, capture.back()), Reason::cll_request_ok);
}

TEST_F(Cll, TrafficResumesAfterEitherSideRestarts) {
  for (uint32_t restarted : {1, 2}) {
    for (bool keeps_records : {true, false}) {
      reset({});
      meet(1, 2);
      keeps_records ? restart(restarted) : add(restarted);
      send(1, datagram(1, mac_of(2)));
      run(10 * kMillisecond);
      expect_no_loss(10, kMillisecond, true);
    }
  }
}

TEST_F(Cll, OnlyTheRecordsStopReplaysAfterARestart) {
  Bytes request = intercept(1, arp_request(1, 2)), broadcast = intercept(1, datagram(1, kBroadcast));
  for (int round = 0; round < 2; round++) {
    add(2);
    EXPECT_EQ(receive(2, request), Reason::cll_request_ok);
    EXPECT_EQ(receive(2, broadcast), Reason::cll_signed_ok);
    restart(2);
    for (const Bytes& old : {request, broadcast}) EXPECT_EQ(receive(2, old), Reason::cll_replayed);
  }
}

TEST_F(Cll, WrongClocksDoNotShutAHostOut) {
  auto broadcast = [&](int64_t senders_error, int64_t receivers_error) {
    (*this)[1].clock_error = senders_error * static_cast<int64_t>(kSecond);
    (*this)[2].clock_error = receivers_error * static_cast<int64_t>(kSecond);
    for (uint32_t host : {1, 2}) restart(host);
    return receive(2, intercept(1, datagram(1, kBroadcast)));
  };
  EXPECT_EQ(broadcast(50, 0), Reason::cll_signed_ok);
  EXPECT_EQ(broadcast(-50, 0), Reason::cll_signed_ok);
  EXPECT_EQ(broadcast(9000, 0), Reason::cll_stale);
  EXPECT_EQ(broadcast(9000, 9000), Reason::cll_signed_ok);
  EXPECT_EQ(broadcast(0, 0), Reason::cll_signed_ok);
}

TEST_F(Cll, UnknownSessionsCauseFewHandshakes) {
  meet(1, 2);
  Bytes forged = intercept(1, datagram(1, mac_of(2)));
  forged[unicast::kSession] ^= 1;
  receive(2, forged);
  EXPECT_EQ(stats(2).started, 0);
  for (uint32_t stranger = 100; stranger < 1100; stranger++, now += kMillisecond) {
    store_mac(&forged[kSourceAt], mac_of(stranger));
    EXPECT_EQ(receive(2, forged), Reason::cll_no_session);
  }
  EXPECT_EQ(stats(2).started, 10);
}

TEST_F(Cll, AFullTableForgetsOnlyPeersWhoseFramesAreStale) {
  add(2, {}, 1);
  Bytes first = intercept(1, datagram(1, kBroadcast));
  EXPECT_EQ(receive(2, first), Reason::cll_signed_ok);
  run(120 * kSecond, kSecond);
  EXPECT_EQ(receive(2, intercept(3, datagram(3, kBroadcast))), Reason::cll_full);
  run(kSecond, kSecond);
  EXPECT_EQ(receive(2, intercept(3, datagram(3, kBroadcast))), Reason::cll_signed_ok);
  EXPECT_EQ(receive(2, first), Reason::cll_stale);
}

TEST_F(Cll, HeldFramesAndHandshakesAreBounded) {
  std::map<Reason, size_t> reasons;
  for (uint32_t absent = 100; absent < 120; absent++) {
    for (int i = 0; i < 100; i++) reasons[send(1, datagram(1, mac_of(absent)))]++;
    EXPECT_EQ(reasons[Reason::cll_held], std::min((absent - 99) * Link::kMostHeld, Link::kMostHeldInAll));
  }
  for (uint32_t i = 0; i < Link::kMostPending; i++) link(1).connect(ip_of(1000 + i), now);
  EXPECT_EQ(send(1, arp_request(1, 2)), Reason::cll_full);
  link(1).forget();
  expect_no_loss(3, kMillisecond, true);
}

TEST_F(Cll, LegacyHostsGetAPlainCopyOfBroadcastsOnlyOnRequest) {
  for (bool wanted : {false, true}) {
    Settings settings;
    settings.legacy_broadcast = wanted;
    reset(settings);
    send(1, datagram(1, kBroadcast));
    run(kMillisecond);
    EXPECT_EQ(std::count(capture.begin(), capture.end(), datagram(1, kBroadcast)), wanted);
    EXPECT_EQ(delivered(2).size(), 1);
  }
}

Bytes mutated(Bytes frame, std::mt19937_64& random) {
  if (random() % 4 == 0) return {frame.begin(), frame.begin() + random() % frame.size()};
  frame[random() % std::min(frame.size(), size_t{48} << random() % 4)] ^= 1 + random() % 255;
  return frame;
}

TEST_F(Cll, NoMutatedFrameIsTaken) {
  Settings settings;
  settings.checks = settings.broadcast_checks = 0;
  reset(settings);
  meet(1, 2);
  receive(3, intercept(2, arp_request(2, 3)));
  Bytes reply = capture.back();
  for (const Bytes& frame : {reply, intercept(3, arp_request(3, 2)), intercept(1, datagram(1, mac_of(2))),
                             intercept(1, datagram(1, kBroadcast))}) {
    for (int i = 0; i < 300; i++) {
      Reason reason = receive(2, mutated(frame, random));
      EXPECT_EQ(verdict_of(reason), Verdict::dropped) << name_of(reason);
    }
    EXPECT_EQ(verdict_of(receive(2, frame)), Verdict::verified);
  }
}

TEST_F(Cll, NoMutatedInnerFramePassesWithAForeignSource) {
  Bytes v6 = blank_frame(mac_of(2), mac_of(1), Kind::none, 14 + 40 + 8 + 32);
  store16(&v6[kBodyAt], ether_type::kIpv6);
  Address own = Address::parse("fe80::ff:fe00:1");
  write_ip_header(&v6[14], 80, protocol::kDestinationOptions, 255, own, Address::parse("fe80::2"));
  v6[54] = protocol::kIcmpv6;
  v6[62] = 136;  // a neighbour advertisement, with its option
  own.store(&v6[70]);
  store16(&v6[86], 0x0201);
  store_mac(&v6[88], mac_of(1));

  Identity sender = Identity::of(subject_of(certify(1)));
  using Case = std::tuple<Bytes, size_t, size_t>;
  for (const auto& [inner, source, size] :
       {Case{v6, 22, 16}, {datagram(1, 2), 26, 4}, {arp_request(1, 2), 22, 10}}) {
    int passed = 0;
    for (int i = 0; i < 20'000; i++) {
      Bytes bytes = mutated(inner, random);
      Frame frame{bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, 0};
      if (check_inner(frame, &sender, {}) != Reason::sound) continue;
      passed++;
      if (type_of(frame.data) == kArpType && load32(&bytes[arp::kSender]) == 0) continue;  // a probe
      ASSERT_TRUE(std::equal(&inner[source], &inner[source + size], &bytes[source]));
    }
    EXPECT_GT(passed, 1000);
  }
}

}  // namespace
}  // namespace passgate::cll
