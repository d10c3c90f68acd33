#include "core/hash_index.hh"

#include <gtest/gtest.h>

#include <random>
#include <set>

namespace passgate {
namespace {

TEST(HashIndex, AgreesWithASetThroughAddsAndRemoves) {
  std::mt19937_64 random(1);
  HashIndex index;
  std::set<std::pair<uint64_t, uint32_t>> expected;
  for (int step = 0; step < 100'000; step++) {
    uint64_t key = random() % 5000 << 40;
    uint32_t value = 1 + random() % 4;
    bool held = expected.count({key, value}) == 1;
    ASSERT_EQ(index.find(key, [=](uint32_t found) { return found == value; }),
              held ? value : HashIndex::kNone);
    if (held) {
      index.remove(key, value);
      expected.erase({key, value});
    } else {
      index.add(key, value);
      expected.emplace(key, value);
    }
    ASSERT_EQ(index.size(), expected.size());
  }
}

}  // namespace
}  // namespace passgate
