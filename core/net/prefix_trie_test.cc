#include "core/net/prefix_trie.hh"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <algorithm>
#include <random>

namespace passgate {
namespace {

using Entries = std::vector<std::pair<Prefix, PrefixTrie::Value>>;

PrefixTrie::Value longest_match(const Entries& entries, const Address& address) {
  const Entries::value_type* best = nullptr;
  for (const auto& entry : entries) {
    if (entry.first.contains(address) && (!best || entry.first.length > best->first.length)) best = &entry;
  }
  return best ? best->second : PrefixTrie::kNone;
}

// Addresses a few bits away from one point, so that their prefixes nest and touch.
Address nearby(std::mt19937_64& random) {
  Address address{0x20010DB812345678, 0x9ABCDEF012345678, random() % 2 == 0};
  for (size_t flips = random() % 3; flips > 0; flips--) {
    unsigned bit = random() % address.bits();
    (bit < 64 ? address.high : address.low) ^= uint64_t{1} << (63 - bit % 64);
  }
  return address.masked(address.bits());
}

// Up to `longest` bits. Few short prefixes stay in lists; many or long ones make branches.
void churn(PrefixTrie& trie, std::mt19937_64& random, PrefixTrie::Value steps, unsigned longest) {
  Entries entries;
  for (PrefixTrie::Value step = 1; step <= steps; step++) {
    Address base = nearby(random);
    uint8_t length = step % 10 == 0 ? random() % 8 : 8 + random() % (std::min(base.bits(), longest) - 7);
    Prefix prefix{base.masked(length), length};
    bool erase = random() % 5 < 2;
    if (erase && !entries.empty() && random() % 4) prefix = entries[random() % entries.size()].first;

    auto held =
        std::find_if(entries.begin(), entries.end(), [&](auto& entry) { return entry.first == prefix; });
    ASSERT_EQ(erase ? trie.erase(prefix) : trie.insert(prefix, step),
              held == entries.end() ? PrefixTrie::kNone : held->second);
    if (held != entries.end()) entries.erase(held);
    if (!erase) entries.emplace_back(prefix, step);
    ASSERT_EQ(trie.size(), entries.size());

    Address probes[8] = {prefix.base};
    std::generate(probes + 1, std::end(probes), [&] { return nearby(random); });
    PrefixTrie::Walk walk(trie, probes, 8);
    walk.finish();
    for (size_t i = 0; i < 8; i++) {
      ASSERT_EQ(walk.value(i), longest_match(entries, probes[i])) << "step " << step;
      ASSERT_EQ(walk.value(i), trie.lookup(probes[i]));
    }
  }

  if (steps > 100) {
    EXPECT_GT(trie.node_count(), 0U);
  }
  for (const auto& entry : entries) trie.erase(entry.first);
  EXPECT_EQ(trie.node_count(), 0U);
}

TEST(PrefixTrie, AgreesWithALinearSearchThroughInsertsAndErases) {
  std::mt19937_64 random(1);
  PrefixTrie trie;
  churn(trie, random, 2000, 128);
  churn(trie, random, 1000, 66);
  for (size_t round = 0; round < 100; round++) churn(trie, random, 40, 66);
}

TEST(PrefixTrie, AHiddenPrefixReturnsWhenTheLongerOnesGo) {
  PrefixTrie trie;
  trie.insert(Prefix::parse("10.0.0.0/25"), 1);
  trie.insert(Prefix::parse("10.0.0.128/25"), 2);
  trie.insert(Prefix::parse("10.0.0.0/24"), 3);
  EXPECT_EQ(trie.lookup(Address::parse("10.0.0.200")), 2U);
  trie.erase(Prefix::parse("10.0.0.128/25"));
  EXPECT_EQ(trie.lookup(Address::parse("10.0.0.200")), 3U);
}

TEST(PrefixTrie, VeryShortPrefixesTouchNoPageOfTheRoot) {
  auto page_faults = [] {
    rusage usage{};
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_minflt;
  };
  auto fill = [](PrefixTrie& trie) {
    for (const char* text : {"0.0.0.0/1", "128.0.0.0/1", "::/1", "8000::/1"})
      trie.insert(Prefix::parse(text), 1);
  };
  PrefixTrie first, trie;
  fill(first);  // brings in the pages of the code and of the allocator
  long before = page_faults();
  fill(trie);
  EXPECT_LT(page_faults() - before, 64);  // the root's huge pages
  EXPECT_EQ(trie.lookup(Address::parse("2001:db8::1")), 1U);
}

TEST(PrefixTrie, KeepsTheFamiliesApart) {
  PrefixTrie trie;
  trie.insert(Prefix::parse("32.1.13.184/32"), 4);  // the bits of 2001:db8::/32
  EXPECT_EQ(trie.lookup(Address::parse("2001:db8::")), PrefixTrie::kNone);
  trie.insert(Prefix::parse("2001:db8::/32"), 6);
  EXPECT_EQ(trie.lookup(Address::parse("32.1.13.184")), 4U);
}

}  // namespace
}  // namespace passgate
