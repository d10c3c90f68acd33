// The arithmetic, against plain GMP, and what needs millions of tries or simulated time. The elements' tests
// hold the formats against the Python library.
#include <gmpxx.h>
#include <gtest/gtest.h>

#include <random>

#include "core/lan/puzzles/bidder.hh"
#include "core/lan/puzzles/guard.hh"
#include "core/lan/puzzles/square_root.hh"
#include "core/testing.hh"

namespace passgate::puzzles {
namespace {

mpz_class number(View bytes) {
  mpz_class value;
  mpz_import(value.get_mpz_t(), bytes.size, 1, 1, 0, 0, bytes.data);
  return value;
}

Buffer bytes_of(const mpz_class& value, size_t size) {
  Buffer bytes(size);
  mpz_export(&bytes.at(size - mpz_sizeinbase(value.get_mpz_t(), 256)), nullptr, 1, 1, 0, 0,
             value.get_mpz_t());
  return bytes;
}

mpz_class modulus(const HardPrime& prime) { return (mpz_class(prime.factor) << (prime.difficulty - 1)) + 1; }

mpz_class digest_of(const HardPrime& prime, Digest link) {
  Buffer chain;
  while (8 * chain.size() < prime.bits()) {
    link = hash({link});
    chain.insert(chain.end(), link.begin(), link.end());
  }
  return number(chain) >> (8 * chain.size() - (prime.bits() - 1));
}

Digest seed_number(uint64_t count) {
  Digest seed{};
  store64(seed.data(), count);
  return seed;
}

TEST(SquareRoot, ThePrimesHaveTheBitLengthsOfTheThesis) {
  std::vector<size_t> lengths;
  for (const HardPrime& prime : kHardPrimes) {
    lengths.push_back(mpz_sizeinbase(modulus(prime).get_mpz_t(), 2));
    EXPECT_EQ(prime.bits(), lengths.back());
  }
  EXPECT_EQ(lengths, (std::vector<size_t>{264, 520, 776, 1031, 1547, 2058, 3084, 4106, 6155, 8206}));
}

TEST(SquareRoot, BothMethodsFindTheRootOfEveryPrime) {
  for (const HardPrime& prime : kHardPrimes) {
    for (uint64_t i = 0; i < (prime.difficulty <= 1024 ? 20 : 1); i++) {
      Buffer answer = solve_square_root(prime, seed_number(i));
      mpz_class x = number(answer), offset = digest_of(prime, seed_number(i)) - x * x % modulus(prime);
      EXPECT_TRUE(offset >= 0 && offset < kMaxOffset);
      EXPECT_TRUE(verify_square_root(prime, seed_number(i), answer.data()));
      EXPECT_EQ(solve_square_root(prime, seed_number(i), Method::cipolla), answer);
    }
  }
}

TEST(SquareRoot, NoneOfAMillionRandomAnswersVerifiesThoughThePrintedCheckPassesMost) {
  constexpr int kAnswers = 1'000'000, kPrintedAnswers = 20'000;
  const HardPrime& prime = kHardPrimes[0];
  const mpz_class p = modulus(prime);
  std::mt19937_64 random(1);  // NOLINT(cert-msc51-cpp)
  std::array<uint8_t, 40> answer;
  int verified = 0, printed = 0;
  for (int i = 0; i < kAnswers; i++) {
    for (size_t at = 0; at < answer.size(); at += 8) store64(&answer[at], random());
    answer[0] %= prime.factor >> 1;  // below p, so that the range check alone refuses none
    verified += verify_square_root(prime, seed_number(i), answer.data());
    if (i >= kPrintedAnswers) continue;
    mpz_class x = number({answer.data(), prime.bytes()});
    printed += digest_of(prime, seed_number(i)) - x * x % p < 20;
  }
  EXPECT_EQ(verified, 0);
  EXPECT_NEAR(static_cast<double>(printed) / kPrintedAnswers, 0.70, 0.02);
}

TEST(SquareRoot, AnAnswerMustLieBelowThePrime) {
  const HardPrime& prime = kHardPrimes[3];  // whose answers have a spare bit
  const mpz_class p = modulus(prime), x = number(solve_square_root(prime, {}));
  auto verifies = [&](const mpz_class& root) {
    return verify_square_root(prime, {}, bytes_of(root, prime.bytes()).data());
  };
  EXPECT_TRUE(verifies(p - x));
  for (const mpz_class& root : std::vector<mpz_class>{x + p, p, 0, x + 1}) EXPECT_FALSE(verifies(root));
}

Buffer request(uint8_t name) { return Buffer(100, name & 0xFE); }

Buffer paid(Buffer message, Footer footer, const Digest& salt = {}) {
  footer.request_size = message.size();
  Buffer answer = footer.puzzle(Request{{}, {}, message}.id(), salt).solve().value_or(Buffer());
  Buffer trailer = footer.trailer(answer, 0);
  message.insert(message.end(), trailer.begin(), trailer.end());
  return message;
}

template <typename Settings>
Settings hashing() {
  Settings settings;
  settings.scheme = Scheme::hash;
  settings.complete(0, 1);
  return settings;
}

template <typename Step>
Reason offer(Step& step, Buffer bytes, uint64_t time, const Beacons* beacons = nullptr) {
  Frame frame{bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, time};
  step.take(frame, beacons);
  return frame.reason;
}

TEST(Guard, ABeaconExpiresByItself) {
  Guard guard(hashing<GuardSettings>(), {});
  Beacons beacons;
  beacons.set(std::string(64, '2') + " 20s\n" + std::string(64, '1') + " 10s", 0);
  Digest previous;
  previous.fill(0x11);
  Footer footer{0, 4, 0x11111111, Scheme::hash, Freshness::beacon};
  EXPECT_EQ(offer(guard, paid(request(2), footer, previous), 10 * kSecond - 1, &beacons),
            Reason::puzzle_paid);
  EXPECT_EQ(offer(guard, paid(request(4), footer, previous), 10 * kSecond, &beacons), Reason::puzzle_stale);
  EXPECT_EQ(offer(guard, paid(request(6), footer, previous), 20 * kSecond, &beacons), Reason::puzzle_unpaid);
  EXPECT_EQ(error_of([&] { beacons.set("00 1s", 0); }), "a beacon is 64 hexadecimal digits");
}

TEST(Guard, AChallengeLastsOneToTwoPeriodsAndFitsOneRequest) {
  auto settings = hashing<GuardSettings>();
  settings.interactive = true;
  settings.unpaid = false;
  Guard guard(settings, {7});
  Buffer inquiry = request(2), trailer = Footer{100}.trailer({}, 0);
  inquiry.insert(inquiry.end(), trailer.begin(), trailer.end());
  Frame frame{inquiry.data(), static_cast<uint32_t>(inquiry.size()), {}, {}, 15 * kSecond};
  Buffer reply = guard.take(frame, nullptr);
  Alert alert = Alert::parse({&reply.at(kEthernetHeaderSize), kAlertSize}).value_or(Alert{});

  Footer footer{0, 16, alert.epoch, Scheme::hash, Freshness::challenge};
  Buffer right = paid(request(2), footer, alert.challenge), other = right;
  other[50] ^= 1;
  EXPECT_EQ(offer(guard, other, 29 * kSecond), Reason::puzzle_wrong);
  EXPECT_EQ(offer(guard, right, 29 * kSecond), Reason::puzzle_paid);
  EXPECT_EQ(offer(guard, right, 30 * kSecond), Reason::puzzle_stale);
}

TEST(Bidder, HoldsABoundedNumberOfRequestsAndSolvesTheEasiestFirst) {
  auto settings = hashing<BidderSettings>();
  settings.eager = true;
  Bidder bidder(settings);
  auto solve_one = [&] {
    Job job = bidder.next_job().value_or(Job{});
    bidder.finish(job, Buffer(8));
    return job.footer.difficulty;
  };
  auto numbered = [](uint16_t count) {
    Buffer bytes = request(2);
    store16(&bytes[20], count);
    return bytes;
  };
  ASSERT_EQ(offer(bidder, numbered(0), 0), Reason::puzzle_solving);
  EXPECT_EQ(solve_one(), 1);
  for (size_t i = 0; i < Bidder::kMaxRequests; i++)
    ASSERT_EQ(offer(bidder, numbered(i), 0), Reason::puzzle_solving);
  EXPECT_EQ(offer(bidder, numbered(5), 0), Reason::puzzle_busy);
  EXPECT_EQ(offer(bidder, numbered(999), 0), Reason::puzzle_busy);
  for (size_t i = 1; i < Bidder::kMaxRequests; i++) ASSERT_EQ(solve_one(), 1);
  EXPECT_EQ(solve_one(), 2);
  EXPECT_FALSE(bidder.has_work());
  EXPECT_EQ(offer(bidder, numbered(999), 0), Reason::puzzle_solving);
}

// For the sanitizers: each frame has a buffer of exactly its size.
TEST(Puzzles, MutatedFramesStayWithinTheirBytesAndTheQueueWithinItsCapacity) {
  const std::string ethernet = "020000000002020000000001", udp = "0035003500580001";
  const Buffer heads[] = {
      from_hex(ethernet + "88b5"),
      from_hex(ethernet + "08004500006c00000000401166740a0000010a00000d" + udp),
      from_hex(ethernet + "86dd6000000000603c40" + std::string(64, '2') + "1100000000000000" + udp),
  };
  std::mt19937 random(2);  // NOLINT(cert-msc51-cpp)
  for (const Buffer& head : heads) {
    auto guarding = hashing<GuardSettings>();
    auto bidding = hashing<BidderSettings>();
    if (head.size() > kEthernetHeaderSize) guarding.service.ports = bidding.service.ports = {53};
    guarding.capacity = 8;
    bidding.interactive = true;
    Guard guard(guarding, {});
    Bidder bidder(bidding);
    std::set<Reason> reasons;
    for (uint64_t i = 0; i < 20'000; i++) {
      Buffer bytes = head, trailer = Footer{40, 1, 0, i % 2 ? Scheme::hash : Scheme::inquiry}.trailer({}, 80);
      bytes.resize(head.size() + 80 - trailer.size());
      bytes.insert(bytes.end(), trailer.begin(), trailer.end());
      for (unsigned n = random() % 4; n > 0; n--) bytes[random() % bytes.size()] = random();
      if (random() % 8 == 0) bytes.resize(random() % bytes.size());
      reasons.insert(offer(guard, bytes, i * kMillisecond));
      offer(bidder, bytes, i * kMillisecond);
      Frame heard{bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, 0};
      bidder.hear(heard);
      guard.serve(i * kMillisecond);
      ASSERT_LE(guard.gauges().length, 8u);
    }
    for (Reason reached : {Reason::puzzle_paid, Reason::puzzle_alerted, Reason::puzzle_malformed}) {
      EXPECT_TRUE(reasons.count(reached)) << name_of(reached) << " after a head of " << head.size();
    }
  }
}

}  // namespace
}  // namespace passgate::puzzles
