// The promise of replay suppression, through the real stamper and verifier: a router verifies each packet at
// most once. The traffic mixes IPv4 and IPv6, in shim and tunnel mode.
#include <gtest/gtest.h>

#include <functional>
#include <map>

#include "core/replay/testing.hh"

namespace passgate::replay {
namespace {

using passport::traffic;

class AtMostOnce : public testing::TestWithParam<Asn> {
 protected:
  std::mt19937 random{GetParam()};
};

INSTANTIATE_TEST_SUITE_P(Replay, AtMostOnce, testing::Values(kTransitAs, kDestinationAs), [](auto& info) {
  return info.param == kTransitAs ? "InTransit" : "AtTheDestination";
});

// A source sends a burst and falls silent, which keeps its number in the window for longest. Each packet is
// then replayed at another age. Returns the share of the filters' phases at which a replay passes.
double share_of_leaking_phases(Gate& gate, std::mt19937& random, bool suppress = true) {
  constexpr uint64_t kAgeStep = 5 * kMillisecond / 2;
  std::vector<Bytes> burst = traffic(random, 130, 100);
  Bytes starts_the_filters = Sender(1).stamp(burst[0], kNow);
  Sender sender;
  for (Bytes& packet : burst) packet = sender.stamp(packet, kNow);

  double phases = 0, leaking = 0;
  const Settings& settings = gate.replay_settings;
  for (uint64_t phase = 0; phase < settings.filters * settings.rotation; phase += kMillisecond, phases++) {
    gate.restart_without_windows();
    if (!suppress) gate.switch_off();
    gate.offer(starts_the_filters, 0);
    size_t originals = 0, replays = 0;
    for (const Bytes& packet : burst) originals += gate.verifies(packet, phase);
    for (size_t i = 0; i < burst.size(); i++) replays += gate.verifies(burst[i], phase + i * kAgeStep);
    EXPECT_EQ(originals, burst.size());
    leaking += replays > 0;
  }
  return leaking / phases;
}

TEST_P(AtMostOnce, AtEveryPhaseAndAge) {
  Settings four_filters = small_settings();
  four_filters.filters = 4;
  four_filters.rotation = 45 * kMillisecond;
  for (const Settings& settings : {small_settings(), four_filters}) {
    settings.check();
    Gate gate(GetParam(), settings);
    EXPECT_EQ(share_of_leaking_phases(gate, random), 0);
  }
}

TEST_P(AtMostOnce, FailsWithThePapersRotation) {
  Settings table2 = small_settings();
  table2.rotation = 121 * kMillisecond;
  EXPECT_THROW(table2.check(), InputError);
  Gate gate(GetParam(), table2);
  // A number lasts for 132 ms, so the last 11 ms of each turn leak. The steps of the ages miss two of them.
  EXPECT_DOUBLE_EQ(share_of_leaking_phases(gate, random), 9.0 / 121);
}

TEST_P(AtMostOnce, FailsWithoutTheSuppressor) {
  Gate gate(GetParam());
  EXPECT_EQ(share_of_leaking_phases(gate, random, false), 1);
}

// The packet with each of its bits flipped in turn, and the IPv4 checksum mended.
std::vector<Bytes> every_change(const Bytes& packet) {
  std::vector<Bytes> copies(packet.size() * 8, packet);
  for (size_t bit = 0; bit < copies.size(); bit++) {
    copies[bit][bit / 8] ^= 1 << bit % 8;
    Frame frame = passport::frame_of(copies[bit]);
    check_captured(frame);
  }
  return copies;
}

Bytes with_an_option(Bytes packet) {
  std::vector<Bytes> packets{std::move(packet)};
  passport::run(packets, 1, fpac::kMaxOverhead, [](Frame* frame, size_t, auto&) {
    IpPacket ip{};
    parse_frame(*frame, ip);
    fpac::add_code(*frame, ip, fpac::Code::kAesSize);
    ip.update_checksum();
  });
  return packets[0];
}

TEST_P(AtMostOnce, WhicheverByteAReplayChanges) {
  Sender sender;
  Gate gate(GetParam()), unprotected(GetParam());
  unprotected.switch_off();
  std::set<std::pair<bool, bool>> kinds;
  for (const Bytes& sent : traffic(random, 24, 40)) {
    Bytes packet = sender.stamp(random() % 2 ? sent : with_an_option(sent), kNow);
    kinds.emplace(passport::ip_of(packet).v6, shim_of(packet).has(passport::Shim::kTunnel));
    ASSERT_TRUE(gate.verifies(packet, 0));

    size_t authentic = 0, delivered = 0;
    for (const Bytes& copy : every_change(packet)) {
      authentic += unprotected.verifies(copy, 0);
      ASSERT_FALSE(gate.verifies(copy, 0));
    }
    for (const Bytes& copy : every_change(demoted(packet))) {
      Reason reason = gate.offer(copy, 0);
      ASSERT_NE(verdict_of(reason), Verdict::verified);
      delivered += reason == Reason::demoted_delivered;
    }
    EXPECT_GT(authentic, 8U * 16);  // Ethernet addresses, TTL and other ASes' MACs at least
    EXPECT_EQ(delivered, 0U);
  }
  EXPECT_EQ(kinds.size(), 4U);
}

struct Scenario {
  const char* name;
  int drift = 0;  // of the stampers' clocks against the verifier's, in percent. The second has the opposite.
  uint64_t start = kNow;
  bool idle = false;
  bool source_restarts = false;
  bool verifier_restarts = false;
  bool rekeys = false;
};

// Three stampers, whose clocks are hours apart, send across a path with all the jitter that is allowed. An
// attacker on it sends each packet once more: changed, and at any age, even ahead of the original.
class World {
 public:
  enum class Defence : uint8_t { whole, off, windows_not_kept };

  struct Totals {
    size_t sent = 0;
    size_t verified_twice = 0;
    size_t delivered_demoted_twice = 0;
    size_t lost = 0;  // never verified, and not on its way at a restart of the verifier
    std::set<Reason> reasons;
  };

  World(Asn as, const Scenario& scenario, Defence defence)
      : scenario_(scenario), defence_(defence), gate_(as) {
    if (defence == Defence::off) gate_.switch_off();
    for (uint8_t id = 0; id < kStampers; id++) start_sender(id);
    for (uint8_t id = 0; id < kStampers; id++) at(0, [this, id] { send(id); });
    for (uint64_t time = kEventEvery; time < kLength; time += kEventEvery) {
      if (scenario.source_restarts) at(time + up_to(kEventEvery), [this] { start_sender(up_to(kStampers)); });
      if (scenario.verifier_restarts) at(time + up_to(kEventEvery), [this] { restart_verifier(); });
      if (scenario.rekeys) at(time, [this] { advertise_key(); });
    }
  }

  Totals run() {
    for (; !events_.empty(); events_.erase(events_.begin())) {
      now_ = events_.begin()->first;
      events_.begin()->second();
    }
    for (const Fate& fate : fates_) {
      // A restart closes the window up to a number whose interval may have just begun.
      auto restart = restarts_.lower_bound(fate.sent - std::min(fate.sent, 2 * kDefaultInterval));
      bool excused = restart != restarts_.end() && *restart <= fate.arrived;
      totals_.verified_twice += fate.verified > 1;
      totals_.delivered_demoted_twice += fate.delivered_demoted > 1;
      totals_.lost += fate.verified == 0 && !excused;
    }
    totals_.sent = fates_.size();
    return totals_;
  }

 private:
  static constexpr uint8_t kStampers = 3;
  static constexpr uint64_t kLength = 8 * kSecond;
  static constexpr uint64_t kEventEvery = 700 * kMillisecond;

  struct Fate {
    uint64_t sent;
    uint64_t arrived;
    unsigned verified = 0;
    unsigned delivered_demoted = 0;
  };

  void at(uint64_t time, std::function<void()> event) { events_.emplace(time, std::move(event)); }
  uint64_t up_to(uint64_t limit) { return std::uniform_int_distribution<uint64_t>(0, limit - 1)(random_); }

  uint64_t clock_of(uint8_t id) const {
    int drift = id == 1 ? -scenario_.drift : scenario_.drift;
    return scenario_.start - id * (7200 * kSecond + 3 * kMillisecond) + now_ * (100 + drift) / 100;
  }

  void send(uint8_t id) {
    Bytes packet = senders_[id]->stamp(traffic(random_, 1, 60)[0], clock_of(id));
    uint64_t jitter = gate_.replay_settings.jitter;
    size_t number = fates_.size();
    fates_.push_back({now_, now_ + up_to(jitter)});
    at(fates_.back().arrived, [this, packet, number] { arrive(packet, number); });
    uint64_t age = up_to(up_to(10) ? 5 * jitter : kLength);
    at(now_ + age, [this, copy = changed(packet), number] { arrive(copy, number); });
    // Only a second demoted copy can show that just one is delivered.
    if (up_to(4) == 0)
      at(now_ + up_to(3 * jitter), [this, copy = demoted(packet), number] { arrive(copy, number); });

    uint64_t pause = up_to(scenario_.idle && up_to(40) == 0 ? kSecond : 12 * kMillisecond);
    if (now_ + pause < kLength) at(now_ + pause, [this, id] { send(id); });
  }

  Bytes changed(Bytes packet) {
    IpPacket ip = passport::ip_of(packet);
    if (up_to(2)) packet[up_to(2 * kEthernetAddressSize)] = random_();
    if (up_to(2)) ip.ttl() = random_();
    if (up_to(2)) ip.set_traffic_class(random_());
    ip.update_checksum();
    packet.resize(packet.size() + up_to(3));
    return up_to(4) ? packet : demoted(packet);
  }

  void arrive(const Bytes& packet, size_t number) {
    Reason reason = gate_.offer(packet, now_);
    totals_.reasons.insert(reason);
    fates_[number].verified += verdict_of(reason) == Verdict::verified;
    fates_[number].delivered_demoted += reason == Reason::demoted_delivered;
  }

  void start_sender(uint8_t id) {
    senders_[id] = std::make_unique<Sender>(id, random_());
    if (generation_) use_key(*senders_[id]);
  }

  void restart_verifier() {
    restarts_.insert(now_);
    if (defence_ == Defence::whole) gate_.restart();
    if (defence_ == Defence::windows_not_kept) gate_.restart_without_windows();
  }

  // A new key displaces the one before the last. The verifier learns it before the stampers use it.
  void advertise_key() {
    uint8_t next = generation_ + 1;
    gate_.set_key(kSourceAs, passport::verify_place(next % 2, 0), {0xEE, next});
    at(now_ + kEventEvery / 2, [this, next] {
      generation_ = next;
      for (auto& sender : senders_) use_key(*sender);
    });
  }

  void use_key(Sender& sender) const {
    sender.set_parity(generation_ % 2);
    for (Asn as : {kTransitAs, kDestinationAs}) {
      sender.set_key(as, passport::stamp_place(generation_ % 2), {0xEE, generation_});
    }
  }

  Scenario scenario_;
  Defence defence_;
  Gate gate_;
  std::unique_ptr<Sender> senders_[kStampers];
  uint8_t generation_ = 0;
  std::mt19937 random_{1};

  uint64_t now_ = 0;
  std::multimap<uint64_t, std::function<void()>> events_;
  std::set<uint64_t> restarts_;
  std::vector<Fate> fates_;
  Totals totals_;
};

constexpr uint64_t kBeforeWrap = (kDefaultInterval << 32) - 4 * kSecond;
constexpr uint64_t kBeforeSignChange = (kDefaultInterval << 31) - 4 * kSecond;

constexpr Scenario kScenarios[] = {
    {"steady"},
    {"fast clock", 5},
    {"slow clock", -5},
    {"wrap-around", 0, kBeforeWrap},
    {"half-way round", 0, kBeforeSignChange},
    {"idle, fast", 5, kNow, true},
    {"idle, slow", -5, kNow, true},
    {"source restarts", 0, kNow, false, true},
    {"verifier restarts", 0, kNow, false, false, true},
    {"re-keys", 0, kNow, false, false, false, true},
    {"everything, fast", 5, kBeforeWrap, true, true, true, true},
    {"everything, slow", -5, kBeforeWrap, true, true, true, true},
};

TEST_P(AtMostOnce, WhateverTheClocksRestartsAndKeysDo) {
  for (const Scenario& scenario : kScenarios) {
    SCOPED_TRACE(scenario.name);
    World::Totals totals = World(GetParam(), scenario, World::Defence::whole).run();
    EXPECT_GT(totals.sent, 1000U);
    EXPECT_EQ(totals.verified_twice, 0U);
    EXPECT_EQ(totals.delivered_demoted_twice, 0U);
    EXPECT_EQ(totals.lost, 0U);
    EXPECT_TRUE(totals.reasons.count(Reason::replay_stale));
    EXPECT_TRUE(totals.reasons.count(Reason::replay_duplicate));
    EXPECT_EQ(totals.reasons.count(Reason::demoted_delivered), GetParam() == kDestinationAs);
  }
}

TEST_P(AtMostOnce, TheSameWorldLeaksWithoutEachDefence) {
  Scenario restarting{"verifier restarts", 0, kNow, false, false, true};
  World::Totals open = World(GetParam(), restarting, World::Defence::off).run();
  EXPECT_GT(open.verified_twice, open.sent * 7 / 10);  // all but the demoted quarter
  EXPECT_EQ(open.delivered_demoted_twice > 0, GetParam() == kDestinationAs);
  EXPECT_GT(World(GetParam(), restarting, World::Defence::windows_not_kept).run().verified_twice, 0U);
}

}  // namespace
}  // namespace passgate::replay
