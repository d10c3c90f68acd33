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

class Updates : public testing::Test {
 protected:
  std::string path(const char* address) { return describe(tables.routes.lookup(Address::parse(address)), 1); }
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
  const Tables& tables = state.tables.live();
};

TEST_F(Updates, PathsAreStoredAsTheRulesRead) {
  for (auto [written, stored] :
       std::map<std::string, std::string>{{"2 2 3 3 3", "2 3"},
                                          {"2 3 2 4", "2 3 2 4"},
                                          {"2 3 4 5 6 7 8 9", "2 3 4 5 6 7 8 9"},
                                          {"2 3 4 5 6 7 8 9 10 11", "2 3 4 5 6 7 8 9 10 11"},
                                          {"2 {3,4}", "2 {}"},
                                          {"2 {3} 5 6", "2 {} 6"},
                                          {"4294967295 shared", "4294967295 shared"},
                                          {"local", "local"}}) {
    routes("route 10.2.0.0/16 " + written);
    EXPECT_EQ(path("10.2.0.1"), stored);
  }
  EXPECT_EQ(tables.routes.distinct_routes(), 1U);
}

TEST_F(Updates, ADefaultRouteGivesNoOrigin) {
  routes("route 0.0.0.0/0 2\nroute ::/0 2");
  EXPECT_EQ(path("8.8.8.8"), "none");
  EXPECT_EQ(path("2001:db8::1"), "none");
}

TEST_F(Updates, NothingChangesBeforeTheCommit) {
  routes("route 10.2.0.0/16 2");
  update.stage_routes("clear\n");
  update.stage_routes("route 10.3.0.0/16 3\r\n");
  update.stage_keys("parity 1\npeer 3");
  EXPECT_EQ(path("10.2.0.1"), "2");
  EXPECT_EQ(path("10.3.0.1"), "none");
  EXPECT_EQ(tables.keys.find(3), kNoPeer);
  EXPECT_EQ(tables.parity, 0U);
  update.commit();
  EXPECT_EQ(path("10.2.0.1"), "none");
  EXPECT_EQ(path("10.3.0.1"), "3");
  EXPECT_NE(tables.keys.find(3), kNoPeer);
  EXPECT_EQ(tables.parity, 1U);
}

TEST_F(Updates, NoUpdateTakesOurOwnPrefixes) {
  for (const char* text : {"route 10.1.0.0/16 2", "withdraw 10.1.0.0/16", "clear"}) {
    routes(text);
    EXPECT_EQ(path("10.1.0.1"), "local") << text;
  }
}

TEST_F(Updates, AnErrorNamesItsLineAndDiscardsWhatIsStaged) {
  update.stage_keys("peer 2");
  EXPECT_EQ(error_of([&] { routes("route 10.2.0.0/16 2\n\n# note\nroute 10.3.0.0/16 AS3"); }),
            "line 4: 'AS3' is not an AS number (1 to 4294967295)");
  update.commit();
  EXPECT_EQ(path("10.2.0.1"), "none");
  EXPECT_EQ(tables.keys.find(2), kNoPeer);

  for (const std::string& two : {std::string("2"), std::string(32, '0') + "2"}) {  // as long as a key
    EXPECT_EQ(error_of([&] { routes("version " + two); }),
              "line 1: version 2 is newer than this release can read");
  }
  EXPECT_EQ(error_of([] { parse_shim_protocol(std::string(32, '0') + "6"); }),
            "IP protocol 6 has another use");
  EXPECT_EQ(error_of([&] { keys("peer 2\nclear"); }), "line 2: 'clear' must be the first change");
  EXPECT_EQ(error_of([&] { routes("route 10.2.0.0/16 {"); }), "line 1: '{' is not an AS_SET such as {1,2}");
}

TEST(ShimProtocol, IsNoneThatHasAnotherUse) {
  std::vector<int> refused;
  for (int number = 0; number < 256; number++) {
    if (error_of([&] { parse_shim_protocol(std::to_string(number)); }) != "no error")
      refused.push_back(number);
  }
  EXPECT_EQ(refused, (std::vector{0, 1, 4, 6, 17, 41, 43, 44, 51, 58, 59, 60}));
}

TEST_F(Updates, NoErrorShowsAKey) {
  for (const std::string& text :
       {kKey, "peer " + kKey, "peer 2 " + kKey, "peer 2 stamp0" + kKey, "peer 2 stamp0=" + kKey + "0",
        "peer 2 parity=" + kKey, "forget " + kKey, "peer 2 endpoint=" + kKey, "version " + kKey}) {
    for (const std::string& error : {error_of([&] { keys(text); }), error_of([&] { routes(text); })}) {
      EXPECT_EQ(error.rfind("line 1: ", 0), 0U) << text;
      EXPECT_EQ(error.find("0405"), std::string::npos) << error;
    }
  }
}

TEST_F(Updates, APeerStaysConfirmedUntilItIsGone) {
  keys("peer 2 confirmed");
  keys("peer 2 verify10=" + kKey);
  EXPECT_TRUE(state.confirmed(tables.keys, tables.keys.find(2)));
  EXPECT_TRUE(tables.keys.has_key(tables.keys.find(2), verify_place(1, 0)));
  EXPECT_FALSE(tables.keys.has_key(tables.keys.find(2), verify_place(0, 1)));
  keys("clear\npeer 2");
  EXPECT_TRUE(state.confirmed(tables.keys, tables.keys.find(2)));
  keys("forget 2\npeer 2");
  EXPECT_FALSE(state.confirmed(tables.keys, tables.keys.find(2)));
}

TEST_F(Updates, CountsStayWithTheirAsAndGoWithIt) {
  auto verified = [&](Asn as) { return state.count(PeerCounts::verified, tables.keys.find(as)); };
  keys("peer 2\npeer 3");
  for (Asn as : {2, 3}) state.peer_counts[0].at(PeerCounts::verified, tables.keys.find(as)).add(as);
  keys("clear\npeer 4\npeer 3");
  keys("peer 5\npeer 2");
  EXPECT_EQ((std::vector{verified(2), verified(3), verified(4), verified(5)}),
            (std::vector<uint64_t>{0, 3, 0, 0}));
}

TEST_F(Updates, EachRouteLeadsToItsOriginsKeysWhicheverCameFirst) {
  auto peer_of = [&](const char* address) {
    return tables.keys.as(tables.origins[tables.routes.ids().lookup(Address::parse(address))].sole_peer());
  };
  routes("route 10.2.0.0/16 2\nroute 10.9.0.0/16 2 shared");
  keys("peer 2\npeer 3");
  routes("route 10.3.0.0/16 2 3\nroute 10.4.0.0/16 4");
  EXPECT_EQ((std::vector{peer_of("10.2.0.1"), peer_of("10.3.0.1"), peer_of("10.4.0.1"), peer_of("10.9.0.1")}),
            (std::vector<Asn>{2, 3, kNoAs, kNoAs}));
  keys("forget 2\npeer 4");  // as many peers as before
  keys("peer 5");            // with the id that 2 had
  routes("withdraw 10.3.0.0/16\nroute 10.5.0.0/16 5");
  EXPECT_EQ((std::vector{peer_of("10.2.0.1"), peer_of("10.3.0.1"), peer_of("10.4.0.1"), peer_of("10.5.0.1")}),
            (std::vector<Asn>{kNoAs, kNoAs, 4, 5}));
}

TEST_F(Updates, ALongListOfChangesAddsToTheTableAsAShortOneDoes) {
  routes("route 10.2.0.0/16 2\nroute 10.3.0.0/16 3");
  std::string text = "withdraw 10.3.0.0/16\n";
  for (uint64_t i = 0; i < 12'000; i++)
    text += "route " + Prefix{{(0x140000 + i) << 40, 0, false}, 24}.to_string() + " 4\n";
  update.stage_routes(text);
  EXPECT_EQ(path("20.0.0.1"), "none");
  update.commit();
  EXPECT_EQ(path("10.2.0.1") + " " + path("10.3.0.1") + " " + path("20.0.0.1"), "2 none 4");
  EXPECT_EQ(tables.routes.size(), 12'002U);
}

TEST(RouteTable, KnowsOurAddressesUnderPrefixesOfEveryLength) {
  for (const char* text : {"255.255.255.255", "ffff:ffff:ffff:ffff:ffff:ffff:ffff:ffff"}) {
    Address last = Address::parse(text);
    for (uint8_t length : {7, 12, 15, 16, 17, 27, 28, 29, 32}) {
      RouteTable table(1);
      Prefix prefix{last.masked(length), length};
      table.set(prefix, direct_route(1));
      EXPECT_TRUE(table.ours(prefix.base) && table.ours(last)) << prefix.to_string();
      EXPECT_FALSE(table.ours({prefix.base.high - (uint64_t{1} << 32), 0, last.v6})) << prefix.to_string();
      table.set(prefix, direct_route(2));
      EXPECT_FALSE(table.ours(last));
    }
  }
}

TEST(RouteTable, LongPathsHaveALimitInAll) {
  Route route = direct_route(2);
  while (route.transit.size() < RouteTable::kMaxHops / 2) route.transit.push_back(7);
  RouteTable table(1);
  Prefix prefix = Prefix::parse("10.0.0.0/8");
  table.set(prefix, route);
  route.origin++;
  EXPECT_EQ(error_of([&] { table.set(prefix, route); }),
            "the table is limited to 32000000 ASes in all paths");
  EXPECT_EQ(table.lookup(prefix.base).origin, 2U);
  table.withdraw(prefix);
  table.set(prefix, route);
  EXPECT_EQ(table.lookup(prefix.base).origin, 3U);
}

TEST(KeyTable, AgreesWithAMapThroughSetsAndForgets) {
  std::mt19937 random(1);
  KeyTable table;
  std::map<Asn, uint8_t> expected;
  // Around each place where the index changes its form.
  auto any_as = [&]() -> Asn {
    return std::array<Asn, 4>{101, 1 << 16, 1 << 19, UINT32_MAX - 99}[random() % 4] + random() % 200 - 100;
  };
  for (int step = 0; step < 20000; step++) {
    Peer peer(any_as());
    peer.parity = random() % 2;
    if (random() % 2) {
      table.set(peer);
      expected[peer.as] = peer.parity;
    } else {
      if (PeerId id = table.forget(peer.as)) table.recycle(id);
      expected.erase(peer.as);
    }
    Asn probe = step % 100 ? any_as() : kNoAs;
    PeerId found = table.find(probe);
    ASSERT_EQ(found != kNoPeer, expected.count(probe) == 1);
    ASSERT_TRUE(!found || (table.as(found) == probe && table.parity(found) == expected[probe]));
    ASSERT_EQ(table.size(), expected.size());
  }
}

TEST(RouteTable, HoldsAFullInternetTable) {
  constexpr uint64_t kV4 = 1'100'000, kV6 = 250'000, kAses = 80'000;
  auto address = [](uint64_t i) {
    if (i < kV4) return Address{(0x010000 + i * 13) << 40, 0, false};
    return Address{(0x200000000000 + i * 0x50F1D3) << 16, 0, true};
  };
  RouteTable table(kNoAs);
  for (uint64_t i = 0; i < kV4 + kV6; i++) {
    table.set({address(i), static_cast<uint8_t>(i < kV4 ? 24 : 48)}, direct_route(1 + i % kAses));
  }
  EXPECT_EQ(table.size(), kV4 + kV6);
  EXPECT_EQ(table.distinct_routes(), kAses);
  for (uint64_t i = 0; i < kV4 + kV6; i++) ASSERT_EQ(table.lookup(address(i)).origin, 1 + i % kAses);
}

}  // namespace
}  // namespace passgate::passport
