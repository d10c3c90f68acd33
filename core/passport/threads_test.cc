// Several threads in one router. These also run under ThreadSanitizer.
#include <gtest/gtest.h>

#include <thread>

#include "core/passport/strip.hh"
#include "core/replay/testing.hh"
#include "core/tally.hh"

namespace passgate::passport {
namespace {

constexpr size_t kThreads = 3;

Settings threaded(Settings settings) {
  settings.threads = kThreads;
  return settings;
}

// Runs `work(thread)` on each thread, and `meanwhile` here, at least once, until they have all finished.
template <typename Work, typename Meanwhile>
void together(Work work, Meanwhile meanwhile) {
  std::atomic<size_t> running{kThreads};
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (size_t thread = 0; thread < kThreads; thread++) {
    threads.emplace_back([&, thread] {
      work(thread);
      running--;
    });
  }
  do {
    meanwhile();
    std::this_thread::yield();
  } while (running > 0);
  for (std::thread& thread : threads) thread.join();
}

// On a copy of the packets, with a verifier of the thread's own.
std::vector<Reason> verify_on(size_t thread, State& state, std::vector<Bytes> packets, Tally& tally) {
  Verifier verifier(state, {state.settings.as - 1, {}, true, {}, {}}, thread);
  return run(packets, kMaxBatch, 0, [&](Frame* frames, size_t count, auto&) {
    verifier.verify(frames, count);
    tally.add(thread, frames, count, 0);
  });
}

std::vector<Bytes> stamped_by(Router& source, size_t count) {
  std::mt19937 random(1);
  std::vector<Bytes> packets = traffic(random, count, 50);
  stamp(source, packets);
  return packets;
}

// Each commit gives the source's prefixes to another AS, along with its key. Either half alone fails packets.
TEST(Threads, EveryPacketMeetsAWholeCommitAndIsCountedOnce) {
  Router source(1), last(threaded(Router::settings(4)));
  std::vector<Bytes> packets = stamped_by(source, 1000);
  TableUpdate update(last.state);
  Tally tally(kThreads);
  std::atomic<Asn> owner{100};
  std::atomic<uint64_t> offered{0};
  together(
      [&](size_t thread) {
        do {
          EXPECT_EQ(distinct(verify_on(thread, last.state, packets, tally)),
                    std::set{Reason::destination_ok});
          offered += packets.size();
        } while (owner < 130);
      },
      [&] {
        std::string as = std::to_string(++owner);
        if (owner % 10 == 0)
          update.stage_routes("clear\nroute 10.4.0.0/16 local\nroute 2001:db8:4::/48 local");
        update.stage_routes("route 10.1.0.0/16 " + as + "\nroute 2001:db8:1::/48 " + as);
        update.stage_keys("clear\npeer " + as + " verify00=0104" + std::string(28, '0'));
        update.commit();
        EXPECT_LE(tally.totals().count(), offered + kThreads * packets.size());
      });
  EXPECT_EQ(tally.totals().reasons(), "destination_ok " + std::to_string(offered) + "\n");
}

TEST(Threads, AReaderInTheMiddleOfABatchHoldsUpNoOtherReader) {
  LeftRight<std::vector<int>> value(kThreads);
  std::optional<Readers::Visit> slow(std::in_place, value.readers(), 0);
  const std::vector<int>& before = value.live();
  std::thread writer([&] { value.write([](auto& copy, auto*) { copy.push_back(1); }); });
  for (bool changed = false; !changed; std::this_thread::yield()) {
    Readers::Visit visit(value.readers(), 1);
    changed = !value.live().empty();
  }
  EXPECT_TRUE(before.empty());
  slow.reset();
  writer.join();
  EXPECT_EQ(before, std::vector{1});
}

TEST(Threads, OfTheCopiesOfAPacketOneIsVerified) {
  replay::Sender source;
  std::vector<Bytes> packets = stamped_by(source, 3000);
  for (bool shared : {true, false}) {
    Router last(threaded(Router::settings(4)));
    std::vector<replay::Window> windows(16);
    replay::Suppressor suppressor(replay::small_settings(), {}, windows.data(), windows.size(), kThreads);
    last.state.replay = shared ? &suppressor : nullptr;
    Tally tally(kThreads);
    together([&](size_t thread) { verify_on(thread, last.state, packets, tally); },
             [&] { EXPECT_LE(suppressor.gauges().checked, kThreads * packets.size()); });
    EXPECT_EQ(tally.totals().reasons(),
              shared ? "destination_ok 3000\nreplay_duplicate 6000\n" : "destination_ok 9000\n");
    PeerId peer = last.state.tables.live().keys.find(1);
    EXPECT_EQ(last.state.count(PeerCounts::verified, peer), 9000U);
    EXPECT_EQ(last.state.count(PeerCounts::replayed, peer), shared ? 6000U : 0);
  }
}

TEST(Threads, AStampOnOneThreadConfirmsItsSourceOnAll) {
  Router source(1), last(threaded(Router::settings(4)));
  std::mt19937 random(1);
  std::vector<Bytes> plain;
  while (plain.empty() || ip_of(plain[0]).destination() != host(4, false)) plain = traffic(random, 1, 50);
  Tally tally(kThreads);
  EXPECT_EQ(verify_on(0, last.state, plain, tally)[0], Reason::unconfirmed);
  verify_on(2, last.state, stamped_by(source, 1), tally);
  EXPECT_EQ(verify_on(0, last.state, plain, tally)[0], Reason::unstamped);
}

TEST(Threads, NoNonceIsUsedTwiceAsTheCounterWraps) {
  Router source(threaded(replay::Sender::numbering(5, (1U << Shim::kCounterBits) - 1000))), last(4);
  std::mt19937 random(1);
  std::vector<std::vector<Bytes>> packets(kThreads, traffic(random, 1000, 50));
  together(
      [&](size_t thread) {
        Stamper stamper(source.state, kMtu, true, thread);
        run(packets[thread], kMaxBatch, kMaxOverhead,
            [&](Frame* frames, size_t count, auto& made) { stamper.stamp(frames, count, made); });
      },
      [&] { source.set_parity(0); });
  std::set<uint32_t> nonces;
  for (std::vector<Bytes>& stamped : packets) {
    for (Bytes& bytes : stamped) {
      nonces.insert(replay::shim_of(bytes).nonce());
      ASSERT_EQ(replay::shim_of(bytes).stamper(), 5U);
    }
    EXPECT_EQ(distinct(verify(last, stamped)), std::set{Reason::destination_ok});
  }
  EXPECT_EQ(nonces.size(), kThreads * 1000);
}

}  // namespace
}  // namespace passgate::passport
