// Properties of whole paths, mainly for the sanitizers. The expected bytes of each step are in the vector
// corpus, which the reference model checks.
#include <gtest/gtest.h>

#include "core/net/icmp.hh"
#include "core/net/link_control.hh"
#include "core/passport/repair.hh"
#include "core/passport/source_check.hh"
#include "core/passport/strip.hh"
#include "core/passport/testing.hh"

namespace passgate::passport {
namespace {

TEST(Path, PacketsArriveVerifiedAndAsTheyLeft) {
  for (bool full_payload : {false, true}) {
    std::mt19937 random(1);
    Router source(1, AesKernel::fastest, full_payload), second(2), third(3, AesKernel::openssl), last(4);
    std::vector<Bytes> sent = traffic(random, 500, 1000);
    std::vector<Bytes> packets = sent;
    EXPECT_EQ(distinct(stamp(source, packets)), (std::set{Reason::shim, Reason::tunnel}));
    EXPECT_EQ(distinct(verify(second, packets)), std::set{Reason::transit_ok});
    EXPECT_EQ(distinct(verify(third, packets)), std::set{Reason::transit_ok});
    EXPECT_EQ(distinct(verify(last, packets)), std::set{Reason::destination_ok});
    each(packets, [&](Frame& frame) { class_and_strip(View(last.state), Strip::all, frame); });
    EXPECT_EQ(packets, sent);
  }
}

TEST(Path, NothingStampedExceedsTheMtu) {
  std::mt19937 random(2);
  Router source(1), last(4);
  std::vector<Bytes> packets = traffic(random, 500, 9000);
  EXPECT_EQ(distinct(stamp(source, packets)),
            (std::set{Reason::shim, Reason::tunnel, Reason::split, Reason::too_big}));
  for (const Bytes& bytes : packets) ASSERT_LE(bytes.size(), kEthernetHeaderSize + kMtu);
  EXPECT_EQ(distinct(verify(last, packets)), std::set{Reason::destination_ok});
}

TEST(Path, ResultsDoNotDependOnHowBatchesAreCut) {
  auto outcome = [](size_t size) {
    std::mt19937 random(3);
    Router source(1), second(2), last(4);
    std::vector<Bytes> packets = traffic(random, 3000, 2000);
    mutate(random, packets);
    std::vector<Reason> stamping = stamp(source, packets, size);
    mutate(random, packets);
    std::vector<Reason> in_transit = verify(second, packets, size);
    std::vector<Reason> at_destination = verify(last, packets, size);
    return std::tuple{stamping, in_transit, at_destination, packets};
  };
  EXPECT_TRUE(outcome(1) == outcome(kMaxBatch));
  EXPECT_TRUE(outcome(1) == outcome(7));
}

TEST(Path, AStampConfirmsItsSourceForTheRestOfItsBatch) {
  std::mt19937 random(4);
  Router source(1), last(4);
  std::vector<Bytes> packets;
  while (packets.empty() || stamp(source, packets)[0] != Reason::shim) packets = traffic(random, 1, 100);
  Bytes unstamped = packets[0];
  unstamped[kEthernetHeaderSize + (unstamped[12] == 0x08 ? ipv4::kProtocol : ipv6::kProtocol)] =
      protocol::kTcp;
  packets = {unstamped, packets[0], unstamped};
  each(packets, check_captured);
  EXPECT_EQ(verify(last, packets),
            (std::vector{Reason::unconfirmed, Reason::destination_ok, Reason::unstamped}));
}

TEST(Path, ALapsedLeaseSparesOnlyWhatAMissingKeyCauses) {
  std::mt19937 random(6);
  Router source(1), last(4);
  std::vector<Bytes> plain = traffic(random, 100, 100);
  std::vector<Bytes> stamped = plain;
  stamp(source, stamped);
  std::vector<Bytes> confirming = stamped;
  verify(last, confirming);
  last.set_key(1, verify_place(0, 0), {0xEE});

  // The packets that a peer's port forwards. Those for AS 5 are tunnelled, and it is no customer.
  auto forwarded = [](Router& router, std::vector<Bytes> packets) {
    Verifier verifier(router.state, {3, {}, false, {}, {}});
    run(packets, kMaxBatch, 0, [&](Frame* frames, size_t count, auto&) { verifier.verify(frames, count); });
    return packets.size();
  };
  size_t ours = std::count_if(plain.begin(), plain.end(), [](Bytes& bytes) {
    return ip_of(bytes).destination() == host(4, ip_of(bytes).v6);
  });
  auto outcome = [&](Mode mode, Lease lease) {
    for (Router* router : {&source, &last}) {
      router->state.enforcement.chosen = mode;
      router->state.enforcement.lease = lease;
    }
    return std::vector{forwarded(last, plain), forwarded(last, stamped), forwarded(source, plain)};
  };
  EXPECT_EQ(outcome(Mode::enforce, Lease::held), (std::vector<size_t>{100 - ours, 0, 0}));
  EXPECT_EQ(outcome(Mode::enforce, Lease::lapsed), (std::vector<size_t>{100, ours, 0}));
  EXPECT_EQ(outcome(Mode::demote, Lease::lapsed), (std::vector<size_t>{100, 100, 100}));
}

TEST(Path, NoStepReadsPastAMutatedPacket) {
  std::mt19937 random(5);
  Router source(1), last(4);
  std::vector<Bytes> packets = traffic(random, 20000, 200);
  stamp(source, packets);

  // Errors that quote stamped packets, some cut short, go back to the source.
  std::vector<Bytes> errors;
  for (Bytes quoted : packets) {
    Frame frame{quoted.data(), static_cast<uint32_t>(quoted.size()), {}, {}, 0};
    IpPacket ip{};
    ASSERT_EQ(parse_frame(frame, ip), Reason::sound);
    ip.length = std::min<uint32_t>(ip.length, random() % 200);
    if (ip.length) ip.header[random() % ip.length] ^= 1 << random() % 8;
    errors.push_back(make_too_big(frame, ip, host(3, ip.v6), 1400));
  }
  auto repair_at = [](Router& router) {
    return [&](Frame& frame) { frame.conclude(repair(View(router.state), kMtu, frame)); };
  };
  EXPECT_EQ(distinct(each(errors, repair_at(source))),
            (std::set{Reason::untouched, Reason::quote_repaired, Reason::quote_short}));

  mutate(random, packets);
  std::vector<Bytes> from_hosts = packets;
  EXPECT_TRUE(distinct(each(from_hosts, [&](Frame& frame) {
                check_source(View(source.state), frame);
              })).count(Reason::host_shim));
  each(packets, [](Frame& frame) { sort_link_control({}, frame); });
  EXPECT_GE(distinct(verify(last, packets)).size(), 12U);
  mutate(random, packets);
  EXPECT_TRUE(distinct(each(packets, repair_at(last))).count(Reason::mss_clamped));
  EXPECT_EQ(
      distinct(each(packets, [&](Frame& frame) { class_and_strip(View(last.state), Strip::all, frame); })),
      (std::set{Reason::untouched, Reason::stripped, Reason::decapsulated}));
}

}  // namespace
}  // namespace passgate::passport
