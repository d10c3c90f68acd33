// Which packets a reservation admits, from the real stamping step to the real classifier.
#include <gtest/gtest.h>

#include "core/fpac/testing.hh"

namespace passgate::fpac {
namespace {

struct Form {
  const char* name;
  const char* words;
  bool blowfish;
  bool v6;
};

void PrintTo(const Form& form, std::ostream* out) { *out << form.name; }

class Admission : public testing::TestWithParam<Form> {
 protected:
  std::string declared(const std::string& more = "") const {
    return with_secret(GetParam().words + (" " + more));
  }
  std::vector<Bytes> send(size_t count) { return sender.send(count, GetParam().v6); }

  Node sender{declared()};
  Node verifier{declared()};
  std::mt19937_64 random{1};
};

INSTANTIATE_TEST_SUITE_P(
    Fpac, Admission,
    testing::Values(Form{"AesIpv4", "", false, false}, Form{"AesAttachedIpv6", "attached", false, true},
                    Form{"BlowfishIpv6", "profile=blowfish", true, true},
                    Form{"BlowfishAttachedIpv4", "profile=blowfish attached", true, false}),
    testing::PrintToStringParamName());

TEST_P(Admission, TakesEverySurvivorOfTwentyPercentLossOnce) {
  std::vector<Bytes> survivors;
  for (const Bytes& packet : send(20'000)) {
    if (random() % 5) survivors.push_back(packet);
  }
  ASSERT_NEAR(survivors.size(), 16'000, 300);
  for (size_t i = 0; i < survivors.size(); i++) {
    ASSERT_EQ(verifier.classify(survivors[i]), Reason::fpac_ok);
    ASSERT_EQ(verifier.classify(survivors[i - random() % std::min<size_t>(i + 1, 3000)]),
              Reason::fpac_replayed);
  }
  EXPECT_EQ(verifier.count(Reason::fpac_replayed, survivors), survivors.size());
}

// The paper's window never recovers from 700.
TEST_P(Admission, RecoversFromABurstOfLosses) {
  for (size_t burst : {700, 2048, 5000, 20'000}) {
    std::vector<Bytes> before = send(500);
    EXPECT_EQ(verifier.count(Reason::fpac_ok, before), before.size());
    send(burst);
    std::vector<Bytes> after = send(3000);
    size_t admitted = verifier.count(Reason::fpac_ok, after);
    if (GetParam().blowfish) {
      EXPECT_GE(admitted, after.size() - 2);  // these travel as best effort until a third confirms them
    } else {
      EXPECT_EQ(admitted, after.size());
    }
    EXPECT_EQ(verifier.count(Reason::fpac_replayed, before), before.size());
    if (burst > 2 * Window::kSize) {
      EXPECT_EQ(verifier.count(Reason::fpac_replayed, after), after.size());
    }
  }
}

TEST_P(Admission, TakesPacketsInAnyOrderWithinTwoSendWindows) {
  std::vector<Bytes> packets = send(2 * Cipher::kSendWindow);
  std::shuffle(packets.begin(), packets.end(), random);
  EXPECT_EQ(verifier.count(Reason::fpac_ok, packets), packets.size());
}

TEST_P(Admission, TakesNoRandomCode) {
  // The AES profile is held to the full count. The sanitizers are here for memory, not for statistics.
  size_t tries = PASSGATE_SANITIZED ? 50'000 : GetParam().blowfish ? 1'000'000 : 10'000'000;
  Bytes forged = send(1)[0];
  IpPacket ip = passport::ip_of(forged);
  Code code = find_code(ip);
  size_t refused = 0;
  for (size_t i = 0; i < tries; i++) {
    store32(code.nonce(), random());
    for (uint8_t* at = code.block(); at < code.bytes + code.size; at += 8) store64(at, random());
    ip.update_checksum();
    refused += verifier.classify(forged) == Reason::fpac_forged;
  }
  EXPECT_EQ(refused, tries);
  EXPECT_EQ(verifier.count(Reason::fpac_ok, send(100)), 100U);
  EXPECT_EQ(Node(reserve("open")).classify(forged), Reason::fpac_open);
}

TEST_P(Admission, TakesNoSeenCodeWithABitChanged) {
  verifier.update(declared("secret1=" + kOtherSecret));
  Bytes packet = send(1)[0];
  ASSERT_EQ(verifier.classify(packet), Reason::fpac_ok);
  for (size_t bit = 0; bit < code_of(packet).size * 8; bit++) {
    Bytes copy = packet;
    IpPacket ip = passport::ip_of(copy);
    find_code(ip).bytes[bit / 8] ^= 1 << bit % 8;
    ip.update_checksum();
    EXPECT_NE(verifier.classify(copy), Reason::fpac_ok) << bit;
  }
}

TEST_P(Admission, OnlyTheAttachedFormTiesACodeToItsPacket) {
  std::vector<Bytes> stolen = send(200);
  for (Bytes& packet : stolen) {
    IpPacket ip = passport::ip_of(packet);
    std::for_each(ip.payload(), ip.end(), [](uint8_t& byte) { byte ^= 0x55; });
  }
  size_t admitted = verifier.count(Reason::fpac_ok, stolen);
  if (std::strstr(GetParam().words, "attached")) {
    EXPECT_LE(admitted, 1U);  // every sample may fall on the addresses
  } else {
    EXPECT_EQ(admitted, stolen.size());
  }
}

TEST_P(Admission, EachTagHasItsOwnWindow) {
  verifier.update(declared("senders=3"));
  // The first runs far ahead of the others, which use the same positions.
  for (const char* tag : {"2", "0", "1"}) {
    std::vector<Bytes> packets =
        Node(declared("senders=3 tag=" + std::string(tag))).send(4000, GetParam().v6);
    EXPECT_EQ(verifier.count(Reason::fpac_ok, packets), packets.size());
    EXPECT_EQ(verifier.count(Reason::fpac_replayed, packets), packets.size());
  }
  EXPECT_EQ(verifier.count(Reason::fpac_forged, Node(declared("senders=4 tag=3")).send(10, GetParam().v6)),
            10U);
}

TEST_P(Admission, ASenderStopsBeforeItsNumbersWrapAndGoesOnWithANewSecret) {
  uint64_t limit = uint64_t{1} << (GetParam().blowfish ? 24 : 56);
  sender.update(declared("senders=256 tag=255 count=" + std::to_string(limit - 10)));
  verifier.update(declared("senders=256 secret1=" + kOtherSecret));
  std::vector<Bytes> packets(12, plain_packet(GetParam().v6));
  std::vector<Reason> expected(10, Reason::fpac_stamped);
  expected.resize(12, Reason::fpac_exhausted);
  EXPECT_EQ(sender.stamp(packets), expected);
  EXPECT_EQ(packets.back(), plain_packet(GetParam().v6));
  EXPECT_EQ(verifier.count(Reason::fpac_ok, packets), GetParam().blowfish ? 8U : 10U);

  sender.update(declared("senders=256 tag=255 send=1 secret1=" + kOtherSecret));
  EXPECT_EQ(verifier.count(Reason::fpac_ok, send(100)), 100U);
}

TEST_P(Admission, OnlyNewAuthenticPacketsSpendTokens) {
  verifier.update(
      declared("rate=8000 burst=1000"));  // ten packets a second, by the length that the host sent
  std::vector<Bytes> first = send(1);
  EXPECT_EQ(verifier.count(Reason::fpac_ok, first), 1U);
  EXPECT_EQ(verifier.count(Reason::fpac_replayed, std::vector(50, first[0])), 50U);
  EXPECT_EQ(
      verifier.count(Reason::fpac_forged, Node(declared("secret0=" + kOtherSecret)).send(40, GetParam().v6)),
      40U);
  EXPECT_EQ(verifier.count(Reason::fpac_ok, send(20)), 9U);
  EXPECT_EQ(verifier.count(Reason::fpac_ok, send(20), kSecond / 2), 5U);
  EXPECT_NE(verifier.table.status().find(" admitted=15 forged=40 replayed=50 over_rate=26 "),
            std::string::npos);
}

// One forgery in 2^32 is authentic. Here a sender with the secret and another count stands in for that luck.
TEST(FpacJumps, ALoneOneDoesNoHarmInTheBlowfishProfile) {
  Node sender(with_secret("profile=blowfish")), verifier(with_secret("profile=blowfish"));
  for (uint64_t count : {10'000, 1'000'000, 1'000'000'000}) {
    Bytes lucky = Node(with_secret("profile=blowfish count=" + std::to_string(count))).send(1)[0];
    EXPECT_EQ(verifier.classify(lucky), Reason::fpac_jump);
    EXPECT_EQ(verifier.count(Reason::fpac_replayed, std::vector(5, lucky)), 5U);  // it cannot confirm itself
    EXPECT_EQ(verifier.count(Reason::fpac_ok, sender.send(1000)), 1000U);
  }
}

TEST(FpacJumps, ALoneOneWouldLockTheSenderOutIfItWereTaken) {
  Window window;
  EXPECT_EQ(window.admit(1'000'000, false), Window::Result::fresh);
  EXPECT_EQ(window.admit(0, false), Window::Result::replayed);
}

TEST(FpacJumps, TheThirdIsTakenAndMarksAllThree) {
  using Result = Window::Result;
  Window window;
  EXPECT_EQ(window.admit(2048, true), Result::unconfirmed_jump);
  EXPECT_EQ(window.admit(2047, true), Result::fresh);
  EXPECT_EQ(window.admit(2047 + 2048, true), Result::fresh);
  EXPECT_EQ(window.admit(2047, true), Result::replayed);

  EXPECT_EQ(window.admit(50'000 + 2048, true), Result::unconfirmed_jump);
  EXPECT_EQ(window.admit(50'000, true), Result::unconfirmed_jump);  // too far from that to join it
  EXPECT_EQ(window.admit(50'900, true), Result::unconfirmed_jump);
  EXPECT_EQ(window.admit(50'400, true), Result::fresh);
  for (uint64_t position : {50'000, 50'900, 50'400})
    EXPECT_EQ(window.admit(position, true), Result::replayed);
  EXPECT_EQ(window.admit(50'001, true), Result::fresh);
}

TEST(FpacWindow, AgreesWithASetOfAllThatWasSeen) {
  std::mt19937 random(1);
  Window window;
  std::set<uint64_t> seen{10'000};
  window.admit(10'000, false);
  for (int i = 0; i < 50'000; i++) {
    uint64_t highest = *seen.rbegin();
    uint64_t position = random() % 200 ? highest + 20 - random() % 2200 : highest + random() % 4200;
    bool fresh = position + Window::kSize > highest && seen.insert(position).second;
    ASSERT_EQ(window.admit(position, false), fresh ? Window::Result::fresh : Window::Result::replayed);
  }
}

TEST(FpacPolicer, GivesExactlyTheBurstAndTheRate) {
  Policer policer;
  policer.set_limits(500'000, 3000);
  uint64_t admitted = 0;
  for (uint64_t now = 0; now <= 10 * kSecond; now += 100 * kMicrosecond)
    admitted += policer.admit(100, now) * 100;
  EXPECT_EQ(admitted, 3000U + 10 * 500'000 / 8);
  EXPECT_FALSE(policer.admit(1, kSecond));  // an earlier time earns nothing
}

TEST(FpacPolicer, HoldsNoMoreThanItsBurst) {
  Policer policer;
  policer.set_limits(1'000'000'000'000, UINT32_MAX);
  EXPECT_TRUE(policer.admit(1, UINT64_MAX));
  policer.set_limits(8, 1000);
  EXPECT_FALSE(policer.admit(1001, UINT64_MAX));
  EXPECT_TRUE(policer.admit(1000, UINT64_MAX));
  policer.set_limits(8, 5000);
  EXPECT_FALSE(policer.admit(1, UINT64_MAX));
}

}  // namespace
}  // namespace passgate::fpac
