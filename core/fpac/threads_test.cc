// One table under several threads, while another commits to it and reads its status without pause.
#include <gtest/gtest.h>

#include <future>

#include "core/fpac/testing.hh"

namespace passgate::fpac {
namespace {

constexpr size_t kThreads = 3;

class FpacThreads : public testing::TestWithParam<AesKernel> {
 protected:
  Settings shared() const { return {passport::kDefaultProtocol, GetParam(), kThreads}; }
};

INSTANTIATE_TEST_SUITE_P(Kernels, FpacThreads, testing::Values(AesKernel::vaes, AesKernel::openssl),
                         [](const auto& info) { return name_of(info.param); });

// Runs `work(thread)` on every thread at once, and joins their results.
template <typename Work>
auto amid_commits(Node& node, const std::string& table, Work work) {
  using Results = decltype(work(0));
  std::atomic<bool> started{false};
  std::vector<std::future<Results>> workers;
  for (size_t thread = 0; thread < kThreads; thread++) {
    workers.push_back(std::async(std::launch::async, [&, thread] {
      while (!started) std::this_thread::yield();
      return work(thread);
    }));
  }
  Results all;
  for (auto& worker : workers) {
    do {
      node.update("clear\n" + table);
      EXPECT_NE(node.table.status(), "");
      started = true;
    } while (worker.wait_for(std::chrono::seconds(0)) != std::future_status::ready);
    Results results = worker.get();
    all.insert(all.end(), results.begin(), results.end());
  }
  return all;
}

size_t count(const std::vector<Reason>& reasons, Reason reason) {
  return std::count(reasons.begin(), reasons.end(), reason);
}

// A thread that lags finds only codes that another has taken, so no order loses one.
TEST_P(FpacThreads, ACodeIsAdmittedOnceAndEveryPacketIsCounted) {
  std::vector<Bytes> packets = Node(with_secret()).send(10'000);
  for (size_t i = 0; i < 100; i++) {
    IpPacket ip = passport::ip_of(packets[100 * i]);
    find_code(ip).block()[0] ^= 1;
    ip.update_checksum();
  }
  Node verifier(with_secret(), shared());
  auto reasons = amid_commits(verifier, with_secret(),
                              [&](size_t thread) { return verifier.classify(packets, 7, thread); });
  EXPECT_EQ(count(reasons, Reason::fpac_ok), 9900U);
  EXPECT_NE(verifier.table.status().find(" admitted=9900 forged=300 replayed=19800 over_rate=0 "),
            std::string::npos);
}

TEST_P(FpacThreads, TokensAreSpentOnce) {
  std::string table = reserve("open rate=8 burst=700000");
  Node verifier(table, shared());
  std::vector<Bytes> packets(5000, plain_packet(false));
  auto reasons =
      amid_commits(verifier, table, [&](size_t thread) { return verifier.classify(packets, 7, thread); });
  EXPECT_EQ(count(reasons, Reason::fpac_open), 7000U);
  EXPECT_EQ(count(reasons, Reason::fpac_over_rate), 8000U);
}

// With 256 senders the Blowfish profile has 2^24 counts, of which these are the last.
TEST_P(FpacThreads, TheStamperUsesEachCountOnceAndStopsAtTheLast) {
  constexpr size_t kLeft = 9000;
  std::string table = with_secret("profile=blowfish senders=256 count=" + std::to_string((1 << 24) - kLeft));
  Node sender(table, shared());
  std::vector<Bytes> sent = amid_commits(sender, table, [&](size_t thread) {
    std::vector<Bytes> packets(4000, plain_packet(false));
    sender.stamp(packets, thread);
    return packets;
  });
  std::vector<Bytes> alone = Node(table).send(sent.size());
  EXPECT_EQ(std::set(alone.begin(), alone.end()).size(), kLeft + 1);  // all that are left, and no code at all
  std::sort(sent.begin(), sent.end());
  std::sort(alone.begin(), alone.end());
  EXPECT_TRUE(sent == alone);
}

}  // namespace
}  // namespace passgate::fpac
