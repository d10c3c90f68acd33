#include <gtest/gtest.h>

#include <thread>

#include "core/piskes/dns_testing.hh"

namespace passgate::piskes::dns {
namespace {

TEST(GuardThreads, EachQueryPassesAndIsAnsweredOnceWhileTheSecretsAreReplaced) {
  constexpr size_t kThreads = 3, kQueries = 500;
  constexpr size_t kId = kEthernetHeaderSize + ipv4::kHeaderSize + udp::kSize;
  Site site(kThreads);
  Settings settings = small();
  settings.verify = false;  // so that one query can be varied; its key is derived all the same
  settings.pending = 1 << 16;
  Guard guard(site.state, settings);

  std::atomic<size_t> verified{0}, replayed{0}, answered{0};
  auto forward = [&](size_t thread) {
    for (uint16_t number = 0; number < kQueries; number++) {
      Bytes query = from_hex(kQuery), response = from_hex(kResponse);
      for (uint8_t* field : {&query[kId], &response[kId], &query[query.size() - 2]}) store16(field, number);
      Reason reason = ask(guard, query, kNow, thread);
      verified += reason == Reason::dns_verified;
      replayed += reason == Reason::dns_replayed;
      answered += answer(guard, response) == Reason::dns_signed;
    }
  };
  std::vector<std::thread> threads;
  threads.reserve(kThreads);
  for (size_t thread = 0; thread < kThreads; thread++) threads.emplace_back(forward, thread);
  for (int round = 0; round < 50; round++) site.load(std::string("clear\n") + kSecretLine);
  for (std::thread& thread : threads) thread.join();

  EXPECT_EQ(verified, kQueries);
  EXPECT_EQ(replayed, (kThreads - 1) * kQueries);
  EXPECT_EQ(answered, kQueries);
}

}  // namespace
}  // namespace passgate::piskes::dns
