#include <gtest/gtest.h>

#include "core/fpac/testing.hh"

namespace passgate::fpac {
namespace {

const std::string kStart = "reserve 10.1.0.0/16 7 to=10.4.0.0/16 rate=8000 ";

TEST(FpacTable, AnUpdateKeepsTheWindowsAndTheCount) {
  Node sender(with_secret()), verifier(with_secret());
  for (const std::string& update :
       {with_secret(), "clear\n" + with_secret("rate=900000000"), with_secret("secret1=" + kOtherSecret),
        with_secret("count=5"), "release 10.1.0.0/16 7\n" + with_secret(),
        std::string("release 10.9.0.0/16 7")}) {
    SCOPED_TRACE(update);
    std::vector<Bytes> before = sender.send(300);
    EXPECT_EQ(verifier.count(Reason::fpac_ok, before), before.size());
    sender.update(update);
    verifier.update(update);
    EXPECT_EQ(verifier.count(Reason::fpac_replayed, before), before.size());
  }
  EXPECT_NE(verifier.table.status().find("10.1.0.0/16 7 admitted=1800 forged=0 replayed=1800 "),
            std::string::npos);
  EXPECT_NE(sender.table.status().find(" sent=1800 limit=4611686018427387904\n"), std::string::npos);
}

TEST(FpacTable, AnUpdateGivesNoTokens) {
  Node verifier(reserve("open rate=8 burst=250"));
  EXPECT_EQ(verifier.count(Reason::fpac_open, std::vector(5, plain_packet(false))), 2U);
  verifier.update("clear\n" + reserve("open rate=8 burst=250"));
  EXPECT_EQ(verifier.count(Reason::fpac_open, std::vector(5, plain_packet(false))), 0U);
}

TEST(FpacTable, ANewSecretStartsAfreshAndEndsTheOld) {
  Node sender(with_secret()), verifier(with_secret());
  EXPECT_EQ(verifier.count(Reason::fpac_ok, sender.send(5000)), 5000U);
  verifier.update(with_secret("secret0=" + kOtherSecret));
  EXPECT_EQ(verifier.count(Reason::fpac_forged, sender.send(10)), 10U);
  sender.update(with_secret("secret0=" + kOtherSecret));
  EXPECT_EQ(verifier.count(Reason::fpac_ok, sender.send(10)), 10U);
  verifier.update(reserve("secret1=" + kSecret));
  EXPECT_EQ(verifier.count(Reason::unreserved, sender.send(10)), 10U);
}

TEST(FpacTable, ARestartedSenderNeedsItsCount) {
  Node verifier(with_secret());
  EXPECT_EQ(verifier.count(Reason::fpac_ok, Node(with_secret()).send(1500)), 1500U);
  EXPECT_EQ(verifier.count(Reason::fpac_replayed, Node(with_secret()).send(100)), 100U);
  EXPECT_EQ(verifier.count(Reason::fpac_ok, Node(with_secret("count=1500")).send(1000)), 1000U);
}

TEST(FpacTable, NothingChangesBeforeACommitOrAfterAnError) {
  Node node(with_secret());
  std::string before = node.table.status();
  node.table.stage("clear");
  EXPECT_EQ(node.table.status(), before);
  EXPECT_THROW(node.table.stage("nonsense"), InputError);
  node.table.commit();
  EXPECT_EQ(node.table.status(), before);
  node.table.stage("clear");
  node.table.abort();
  node.table.commit();
  EXPECT_EQ(node.table.status(), before);
  node.update("clear");
  EXPECT_EQ(node.table.status(), "");
}

TEST(FpacTable, AnErrorNamesItsLineAndCause) {
  const std::pair<std::string, std::string> mistakes[] = {
      {"version 2", "newer"},
      {"reserve 10.1.0.0/16", "a source prefix and a number"},
      {"reserve 10.1.0.0/16 8192 open", "0 to 8191"},
      {"reserve 10.1.0.0/16 7 open rate=1", "'to' and 'rate'"},
      {"release 10.1.0.0/16 7 open", "takes only"},
      {kStart, "either a secret or"},
      {kStart + "open secret0=" + kSecret, "either a secret or"},
      {kStart + "open to=2001:db8::/32", "differ in family"},
      {kStart + "open rate=0", "bits per second"},
      {kStart + "open profile=des", "'aes' or 'blowfish'"},
      {kStart + "send=1 secret0=" + kSecret, "without a secret"},
      {kStart + "senders=2 tag=2 secret0=" + kSecret, "less than 'senders'"},
      {kStart + "secret0=" + kSecret + " secret1=" + kSecret, "different secrets"},
      {kStart + "secret0=00", "32 hexadecimal digits"},
  };
  for (const auto& mistake : mistakes) {
    std::string error = error_of([&] { Node node("# first\n" + mistake.first); });
    EXPECT_EQ(error.substr(0, 8), "line 2: ") << error;
    EXPECT_NE(error.find(mistake.second), std::string::npos) << error;
  }
}

TEST(FpacTable, HoldsNoMoreThanItsLimit) {
  auto line = [](size_t number) {
    return "reserve 10.1.0.0/16 " + std::to_string(number) + " to=10.4.0.0/16 rate=1 open\n";
  };
  Node node("");
  for (size_t number = 0; number < Table::kMaxReservations; number++) node.table.stage(line(number));
  EXPECT_EQ(error_of([&] { node.table.stage(line(5000)); }),
            "line 1: the table is limited to 4096 reservations");
}

// The secret is typed or pasted at every place in a line, in place of the rest of a word or in its middle.
TEST(FpacTable, NoErrorShowsASecret) {
  std::string text = "version 1\nclear\nrelease 10.2.0.0/16 1\n" + kStart +
                     "burst=9 profile=aes senders=2 tag=1 send=0 count=3 attached secret0=" + kSecret;
  size_t errors = 0;
  for (size_t at = 0; at <= text.size(); at++) {
    size_t word_end = std::min(text.find_first_of(" \n", at), text.size());
    for (const std::string& rest : {text.substr(at), text.substr(word_end)}) {
      std::string error = error_of([&] { Node node(text.substr(0, at).append(kOtherSecret).append(rest)); });
      errors += error != "no error";
      for (const std::string& secret : {kSecret, kOtherSecret}) {
        for (size_t from = 0; from + 8 <= secret.size(); from++) {
          ASSERT_EQ(error.find(secret.substr(from, 8)), std::string::npos) << error;
        }
      }
    }
  }
  EXPECT_GT(errors, text.size());
}

}  // namespace
}  // namespace passgate::fpac
