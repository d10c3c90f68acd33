#include <gtest/gtest.h>

#include <map>
#include <random>

#include "core/passport/table_text.hh"
#include "core/passport/table_update.hh"
#include "core/testing.hh"

namespace passgate::passport {
namespace {

const std::string kKey = "000102030405060708090a0b0c0d0e0f";

Settings as_1() {
  Settings settings;
  settings.as = 1;
  settings.prefixes = {Prefix::parse("10.1.0.0/16")};
  return settings;
}

class Tables : public testing::Test {
 protected:
  std::string path(const char* address) { return describe(state.routes.lookup(Address::parse(address)), 1); }
  void routes(const std::string& text) {
    update.stage_routes(text);
    update.commit();
  }
  void keys(const std::string& text) {
    update.stage_keys(text);
    update.commit();
  }

  State state{as_1()};
  TableUpdate update{state};
};

TEST_F(Tables, PathsAreStoredAsTheRulesRead) {
  for (auto [written, stored] : std::map<std::string, std::string>{{"2 2 3 3 3", "2 3"},
                                                                   {"2 3 2 4", "2 3 2 4"},
                                                                   {"2 {3,4}", "2 {}"},
                                                                   {"2 {3} 5 6", "2 {} 6"},
                                                                   {"4294967295 shared", "4294967295 shared"},
                                                                   {"local", "local"}}) {
    routes("route 10.2.0.0/16 " + written);
    EXPECT_EQ(path("10.2.0.1"), stored);
  }
  EXPECT_EQ(state.routes.distinct_routes(), 1U);
}

TEST_F(Tables, ADefaultRouteGivesNoOrigin) {
  routes("route 0.0.0.0/0 2\nroute ::/0 2");
  EXPECT_EQ(path("8.8.8.8"), "none");
  EXPECT_EQ(path("2001:db8::1"), "none");
}

TEST_F(Tables, NothingChangesBeforeTheCommit) {
  routes("route 10.2.0.0/16 2");
  update.stage_routes("clear\n");
  update.stage_routes("route 10.3.0.0/16 3\r\n");
  update.stage_keys("parity 1\npeer 3");
  EXPECT_EQ(path("10.2.0.1"), "2");
  EXPECT_EQ(path("10.3.0.1"), "none");
  EXPECT_EQ(state.keys.find(3), nullptr);
  EXPECT_EQ(state.parity, 0U);
  update.commit();
  EXPECT_EQ(path("10.2.0.1"), "none");
  EXPECT_EQ(path("10.3.0.1"), "3");
  EXPECT_NE(state.keys.find(3), nullptr);
  EXPECT_EQ(state.parity, 1U);
}

TEST_F(Tables, NoUpdateTakesOurOwnPrefixes) {
  for (const char* text : {"route 10.1.0.0/16 2", "withdraw 10.1.0.0/16", "clear"}) {
    routes(text);
    EXPECT_EQ(path("10.1.0.1"), "local") << text;
  }
}

TEST_F(Tables, AnErrorNamesItsLineAndDiscardsWhatIsStaged) {
  update.stage_keys("peer 2");
  EXPECT_EQ(error_of([&] { routes("route 10.2.0.0/16 2\n\n# note\nroute 10.3.0.0/16 AS3"); }),
            "line 4: 'AS3' is not an AS number (1 to 4294967295)");
  update.commit();
  EXPECT_EQ(path("10.2.0.1"), "none");
  EXPECT_EQ(state.keys.find(2), nullptr);

  EXPECT_EQ(error_of([&] { routes("version 2"); }), "line 1: version 2 is newer than this release can read");
  EXPECT_EQ(error_of([&] { keys("peer 2\nclear"); }), "line 2: 'clear' must be the first change");
  EXPECT_EQ(error_of([&] { routes("route 10.2.0.0/16 {"); }), "line 1: '{' is not an AS_SET such as {1,2}");
}

TEST_F(Tables, NoErrorShowsAKey) {
  for (const std::string& text :
       {kKey, "peer " + kKey, "peer 2 " + kKey, "peer 2 stamp0" + kKey, "peer 2 stamp0=" + kKey + "0",
        "peer 2 parity=" + kKey, "forget " + kKey, "peer 2 endpoint=" + kKey, "version " + kKey}) {
    for (const std::string& error : {error_of([&] { keys(text); }), error_of([&] { routes(text); })}) {
      EXPECT_EQ(error.rfind("line 1: ", 0), 0U) << text;
      EXPECT_EQ(error.find("0405"), std::string::npos) << error;
    }
  }
}

TEST_F(Tables, APeerStaysConfirmedUntilItIsGone) {
  keys("peer 2 confirmed");
  keys("peer 2 verify10=" + kKey);
  EXPECT_TRUE(state.keys.find(2)->confirmed);
  EXPECT_NE(state.keys.find(2)->verify_key(1, 0), nullptr);
  EXPECT_EQ(state.keys.find(2)->verify_key(0, 1), nullptr);
  keys("clear\npeer 2");
  EXPECT_TRUE(state.keys.find(2)->confirmed);
  keys("forget 2\npeer 2");
  EXPECT_FALSE(state.keys.find(2)->confirmed);
}

TEST(KeyTable, AgreesWithAMapThroughSetsAndForgets) {
  std::mt19937 random(1);
  KeyTable table;
  std::map<Asn, uint8_t> expected;
  for (int step = 0; step < 20000; step++) {
    Peer peer(1 + random() % 500);
    peer.parity = random() % 2;
    if (random() % 2) {
      table.set(peer);
      expected[peer.as] = peer.parity;
    } else {
      table.forget(peer.as);
      expected.erase(peer.as);
    }
    Asn probe = random() % 501;
    const Peer* found = table.find(probe);
    ASSERT_EQ(found != nullptr, expected.count(probe) == 1);
    ASSERT_TRUE(!found || (found->as == probe && found->parity == expected[probe]));
    ASSERT_EQ(table.peers().size(), expected.size());
  }
}

TEST(RouteTable, HoldsAFullInternetTable) {
  constexpr uint64_t kV4 = 1'100'000, kV6 = 250'000, kAses = 80'000;
  auto address = [](uint64_t i) {
    if (i < kV4) return Address{(0x010000 + i * 13) << 40, 0, false};
    return Address{(0x200000000000 + i * 0x50F1D3) << 16, 0, true};
  };
  RouteTable table;
  for (uint64_t i = 0; i < kV4 + kV6; i++) {
    table.set({address(i), static_cast<uint8_t>(i < kV4 ? 24 : 48)}, direct_route(1 + i % kAses));
  }
  EXPECT_EQ(table.size(), kV4 + kV6);
  EXPECT_EQ(table.distinct_routes(), kAses);
  for (uint64_t i = 0; i < kV4 + kV6; i++) ASSERT_EQ(table.lookup(address(i)).origin, 1 + i % kAses);
}

}  // namespace
}  // namespace passgate::passport
