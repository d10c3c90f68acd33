#include "core/piskes/secret_chooser.hh"

#include <gtest/gtest.h>
#include <random>

#include "core/hot_path.hh"

namespace passgate::piskes {
namespace {

TEST(SecretChooser, ChoosesAsTheStoreDoesAtEveryEdge) {
  std::mt19937_64 random(1);
  size_t found = 0, missed = 0;
  for (uint32_t length : {1U, 2U, 3U, 4U, 3600U, 65536U, 86400U, 400'000'001U}) {
    // The last of these makes each epoch longer than the one before.
    for (auto [gap, growth] : {std::pair{0U, 0U}, {0U, 0U}, {1U, 0U}, {length, 0U}, {0U, 1 + length / 8}}) {
      KeyStore store(random());
      uint32_t epochs = length < 100'000 && random() % 2 ? KeyStore::kMaxEpochs : random() % 5;
      uint32_t first = gap || growth ? random() % 1000 : UINT32_MAX - epochs * length;
      for (uint32_t i = 0, begin = first; i < epochs; i++) {
        uint32_t end = begin + length + i * growth;
        store.set(kDns, {begin, end}, SecretValue{{1}});
        begin = end + gap;
      }
      SecretChooser chooser(store, kDns);
      for (int trial = 0; trial < 300; trial++) {
        AsId subject = random();
        uint64_t edge =
            uint64_t{first} + pair_hash(store.own(), subject) % length + random() % (epochs + 2) * length;
        edge *= 1000;
        constexpr uint64_t kLatest = (uint64_t{1} << 48) - 1;
        std::array<uint64_t, 7> times{
            (edge - 1) & kLatest,          edge, edge + 999, edge + length * uint64_t{500},
            edge + (uint64_t{1000} << 32), 0,    kLatest};
        std::array<AsId, 7> subjects{subject, subject, subject, subject, subject, random(), random()};
        std::array<uint64_t, 7> numbers{};
        // Each case takes each place: in a whole vector, and among the items that are left over.
        const size_t count = times.size();
        std::rotate(times.begin(), times.begin() + trial % count, times.end());
        std::rotate(subjects.begin(), subjects.begin() + trial % count, subjects.end());
        uint32_t missing = 0;
        run_hot([&] { missing = chooser.choose(subjects.data(), times.data(), count, numbers.data()); });
        ASSERT_EQ(missing >> count, 0U);
        for (size_t i = 0; i < count; i++) {
          const KeyStore::Secret* expected = store.choose(store.secrets(kDns), subjects[i], times[i] / 1000);
          ASSERT_EQ(missing >> i & 1, expected == nullptr) << length << " " << gap << " " << times[i];
          const ExpandedKey* chosen = chooser.keys()[numbers[i]];
          ASSERT_TRUE(expected ? chosen == &expected->key : chosen->key() == Block{})
              << length << " " << times[i];
          (expected ? found : missed)++;
        }
      }
    }
  }
  EXPECT_GT(found, 1000U);
  EXPECT_GT(missed, 1000U);
}

}  // namespace
}  // namespace passgate::piskes
