#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "core/lan/flood/envelope.hh"
#include "core/lan/flood/sender.hh"

namespace passgate::flood {
namespace {

constexpr uint32_t kMtu = 576;
constexpr size_t kNumberAt = HandshakeName::kNonceAt;

Bytes request(uint32_t number) {
  Bytes bytes(HandshakeName::kEnd);
  store32(&bytes[12], link_layer_mark(1));
  store32(&bytes[kNumberAt], number);
  return bytes;
}

uint32_t number_of(const Bytes& request) { return load32(&request[kNumberAt]); }

Frame frame_of(Bytes& bytes, uint64_t time = 0) {
  return {bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, time};
}

void offer(Selection& selection, uint32_t number) {
  Bytes bytes = request(number);
  selection.offer(frame_of(bytes), number);
}

std::unique_ptr<Selection> make_selection(uint32_t verify, uint32_t digests, Discipline discipline) {
  Settings settings;
  settings.verify = verify;
  settings.digests = digests;
  settings.discipline = discipline;
  return Selection::make(settings, Block{1});
}

TEST(FloodSelection, TheWinnersHaveTheMostCopiesWhateverTheOrder) {
  std::mt19937 random(1);
  auto selection = make_selection(5, 64, Discipline::copies);
  for (int period = 0; period < 200; period++) {
    std::map<uint32_t, int> copies;
    for (int i = 0; i < 100; i++) {
      uint32_t number = random() % (1 + period % 64);
      copies[number]++;
      offer(*selection, number);
    }
    std::vector<int> expected, found;
    expected.reserve(copies.size());
    for (auto [number, count] : copies) expected.push_back(count);
    std::sort(expected.rbegin(), expected.rend());
    expected.resize(std::min<size_t>(5, expected.size()));
    for (const Bytes& winner : selection->take())
      found.push_back(std::exchange(copies[number_of(winner)], 0));
    ASSERT_EQ(found, expected) << "period " << period;
  }
}

TEST(FloodSelection, AFullTableStaysBoundedAndShutsNobodyOut) {
  auto selection = make_selection(4, 100, Discipline::copies);
  for (uint32_t i = 1; i <= 5000; i++) {
    offer(*selection, i);
    if (i % 3 == 0) offer(*selection, i);
    if (i > 4000 && i % 20 == 0) offer(*selection, 0);  // it first comes when the table has long been full
    ASSERT_LE(selection->digests(), 100U);
  }
  std::vector<Bytes> winners = selection->take();
  ASSERT_LE(winners.size(), 4U);
  EXPECT_EQ(number_of(winners.at(0)), 0U);
  EXPECT_EQ(selection->digests(), 0U);
}

// Section 3.3.3's example. Three standard deviations of 2,000 periods are 3.2%.
TEST(FloodSelection, RandomChoiceSucceedsAsOftenAsTheThesisSaysWhereverTheCopiesAre) {
  auto selection = make_selection(50, 1, Discipline::random);
  for (uint32_t first : {0, 441}) {
    int successes = 0;
    for (int period = 0; period < 2000; period++) {
      for (uint32_t i = 0; i < 450; i++) offer(*selection, i < first || i >= first + 9);
      std::vector<Bytes> winners = selection->take();
      ASSERT_EQ(winners.size(), 50U);
      successes += std::count(winners.begin(), winners.end(), request(0)) > 0;
    }
    EXPECT_NEAR(successes / 2000.0, 0.657, 0.032);
  }
}

TEST(FloodEnvelope, NoMutationLeadsOutsideTheFrame) {
  std::mt19937 random(2);
  Settings settings;
  settings.mtu = kMtu;
  Receiver receiver(settings, {});
  Sender sender(settings, receiver);
  Bytes inner = request(7);
  const Bytes envelope = wrap(frame_of(inner), kMtu).value_or(Bytes{});
  std::map<Reason, int> seen;
  for (uint64_t time = 0; time < 20 * kSecond; time += kMillisecond) {
    const Bytes& model = random() % 4 ? envelope : inner;
    Bytes bytes(model.data(), model.data() + (random() % 4 ? model.size() : random() % model.size()));
    if (!bytes.empty()) bytes[random() % std::min<size_t>(bytes.size(), 48)] = random();
    Frame leaving = frame_of(bytes, time), arriving = leaving;
    sender.due(time);
    sender.send(leaving);
    receiver.due(time);
    receiver.receive(arriving);
    seen[arriving.reason]++;
    ASSERT_GE(arriving.data, bytes.data());
    ASSERT_LE(arriving.data + arriving.length, bytes.data() + bytes.size());
  }
  EXPECT_EQ(seen.size(), 8U) << "every reason of the receiver's";
}

}  // namespace
}  // namespace passgate::flood
