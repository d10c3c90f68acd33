#include "core/piskes/secret_chooser.hh"

#include <gtest/gtest.h>
#include <random>

namespace passgate::piskes {
namespace {

TEST(SecretChooser, ChoosesAsTheStoreDoesAtEveryEdge) {
  std::mt19937_64 random(1);
  size_t found = 0, missed = 0;
  for (uint32_t length : {1U, 2U, 3U, 4U, 3600U, 65536U, 86400U, 400'000'001U}) {
    for (uint32_t gap : {0U, 0U, 1U, length}) {
      KeyStore store(random());
      uint32_t first = gap ? random() % 1000 : UINT32_MAX - 4 * length, count = random() % 5;
      for (uint32_t i = 0; i < count; i++) {
        uint32_t begin = first + i * (length + gap);
        store.set(kDns, {begin, begin + length}, SecretValue{});
      }
      SecretChooser chooser(store, kDns);
      for (int trial = 0; trial < 300; trial++) {
        AsId subject = random();
        uint64_t edge = uint64_t{first} + pair_hash(store.own(), subject) % length + random() % 6 * length;
        std::array<uint64_t, 5> seconds{edge - 1, edge, edge + length / 2, edge + (uint64_t{1} << 32), 0};
        std::array<AsId, 5> subjects{subject, subject, subject, subject, random()};
        chooser.choose(
            subjects.data(), seconds.data(), seconds.size(), [&](size_t i, const KeyStore::Secret* chosen) {
              const KeyStore::Secret* expected = store.choose(store.secrets(kDns), subjects[i], seconds[i]);
              ASSERT_EQ(chosen, expected) << length << " " << gap << " " << seconds[i];
              (expected ? found : missed)++;
            });
      }
    }
  }
  EXPECT_GT(found, 1000U);
  EXPECT_GT(missed, 1000U);
}

}  // namespace
}  // namespace passgate::piskes
