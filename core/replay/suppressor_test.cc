#include "core/replay/suppressor.hh"

#include <gtest/gtest.h>

#include "core/testing.hh"

namespace passgate::replay {
namespace {

struct Fixture {
  explicit Fixture(const Settings& settings, size_t sources = 4)
      : windows(sources * Windows::kSlotsPerSource),
        suppressor(std::in_place, settings, Block{}, windows.data(), windows.size()) {}

  // From a source with a true clock, unless a number is given.
  Outcome check(uint32_t nonce, uint64_t time, uint32_t as = 1, std::optional<uint32_t> sequence = {}) {
    Packet packet{{as, 0, 0}, sequence.value_or(time / kDefaultInterval), nonce, 0, false, time};
    Outcome outcome{};
    suppressor->check(&packet, 1, &outcome);
    return outcome;
  }

  std::vector<Window> windows;

  std::optional<Suppressor> suppressor;
};

Settings with_rotation(uint64_t rotation, uint32_t filters = 2) {
  Settings settings;
  settings.blocks = 64;
  settings.rotation = rotation;
  settings.filters = filters;
  return settings;
}

TEST(ReplaySettings, EachInequalityIsStrictAndNamed) {
  Settings settings;
  settings.jitter = 110 * kMillisecond - 1;
  EXPECT_NO_THROW(settings.check());
  settings.jitter++;
  EXPECT_EQ(error_of([&] { settings.check(); }),
            "unsafe: WINDOW * INTERVAL > JITTER fails (110 ms against 110 ms), so reordered packets would be "
            "dropped");
  EXPECT_NO_THROW(with_rotation(44 * kMillisecond + 1, 4).check());
  EXPECT_EQ(error_of([] { with_rotation(44 * kMillisecond, 4).check(); }),
            "unsafe: (FILTERS - 1) * ROTATION > (WINDOW + 1) * (INTERVAL + DELAY) fails (132 ms against 132 "
            "ms), so "
            "replays would pass");
}

// The packet comes in the last nanosecond of a turn, and its replay in the last of its number's life.
TEST(Suppressor, TheTightestSettingsLeaveNoGap) {
  constexpr uint64_t kLifetime = 132 * kMillisecond;
  auto replayed_after = [](const Settings& settings, uint64_t age) {
    Fixture fixture(settings);
    fixture.check(0, 0, 2);
    EXPECT_EQ(fixture.check(0, settings.rotation - 1, 1, 7), Outcome::fresh);
    return fixture.check(0, settings.rotation - 1 + age, 1, 7);
  };
  for (uint32_t filters = 2; filters <= Settings::kMaxFilters; filters++) {
    Settings tightest = with_rotation(kLifetime / (filters - 1) + 1, filters);
    tightest.check();
    EXPECT_EQ(replayed_after(tightest, kLifetime - 1), Outcome::duplicate);
    EXPECT_EQ(replayed_after(tightest, kLifetime), Outcome::stale);
    EXPECT_EQ(replayed_after(with_rotation(tightest.rotation - 3, filters), kLifetime - 1), Outcome::fresh);
  }
}

TEST(Suppressor, RemembersAndForgetsWhileTheTagsWrap) {
  Settings settings = with_rotation(150 * kMillisecond);
  Fixture fixture(settings);
  uint32_t nonce = 0;
  for (uint64_t turn = 0; turn < 1200; turn++) {
    uint64_t end = (turn + 1) * settings.rotation - 1;
    if (turn == 0) fixture.check(nonce++, 0);
    for (int i = 0; i < 20; i++) ASSERT_EQ(fixture.check(++nonce, end), Outcome::fresh);
    ASSERT_EQ(fixture.check(nonce, end + 1, 1, end / kDefaultInterval), Outcome::duplicate);
    ASSERT_LT(fixture.suppressor->gauges().fill, 0.01);  // 20 packets set under 0.7%
  }
}

TEST(Suppressor, TimeThatRunsBackwardsStandsStill) {
  Fixture fixture(with_rotation(150 * kMillisecond));
  EXPECT_EQ(fixture.check(1, kSecond, 1, 7), Outcome::fresh);
  EXPECT_EQ(fixture.check(1, 0, 1, 7), Outcome::duplicate);
  EXPECT_EQ(fixture.check(2, 0, 1, 7), Outcome::fresh);
}

TEST(Suppressor, EverySourceKeepsItsWindowAcrossARestart) {
  constexpr uint32_t kSources = 2000;
  Settings settings = with_rotation(150 * kMillisecond);
  settings.blocks = 1024;
  Fixture fixture(settings, kSources);
  for (uint32_t as = 1; as <= kSources; as++) ASSERT_EQ(fixture.check(0, 0, as, as * 1000), Outcome::fresh);
  EXPECT_EQ(fixture.check(0, 0, kSources + 1), Outcome::table_full);

  fixture.suppressor.emplace(settings, Block{1}, fixture.windows.data(), fixture.windows.size());
  EXPECT_EQ(fixture.suppressor->gauges().sources, kSources);
  for (uint32_t as = 1; as <= kSources; as++) {
    ASSERT_EQ(fixture.check(0, 0, as, as * 1000), Outcome::stale);
    ASSERT_EQ(fixture.check(0, 0, as, as * 1000 + 1), Outcome::fresh);
  }
}

TEST(Suppressor, TheGaugesFollowTheLoad) {
  Settings settings = with_rotation(200 * kMillisecond);
  settings.rate = 500;  // 100 packets in a turn
  Fixture fixture(settings);
  Suppressor& suppressor = *fixture.suppressor;
  for (uint32_t nonce = 0; nonce < 100; nonce++) fixture.check(nonce, 0);
  fixture.check(0, 0);  // a replay is no load
  EXPECT_EQ(suppressor.gauges().load, 1);
  EXPECT_EQ(suppressor.gauges().overloads, 0U);
  EXPECT_NEAR(suppressor.gauges().fill, 100.0 * 11 / (64 * 512), 0.002);

  for (uint32_t nonce = 100; nonce < 300; nonce++) fixture.check(nonce, 0);
  EXPECT_EQ(suppressor.gauges().overloads, 1U);
  fixture.check(0, settings.rotation);
  EXPECT_EQ(suppressor.gauges().load, 3);
  fixture.check(0, 2 * settings.rotation);
  EXPECT_EQ(suppressor.gauges().load, 0.01);
  EXPECT_LT(suppressor.gauges().fill, 0.001);
  EXPECT_EQ(suppressor.gauges().overloads, 1U);
}

}  // namespace
}  // namespace passgate::replay
