#include "core/tally.hh"

#include <numeric>

namespace passgate {
namespace {

void append_count(std::string& text, std::string_view name, uint64_t count) {
  if (count) text.append(name).append(" ").append(std::to_string(count)).append("\n");
}

}  // namespace

void Tally::add(size_t thread, const Frame* frames, size_t count, size_t new_frames) {
  Counters& counters = threads_[thread];
  // Most batches have one outcome, and adding to one counter again and again would wait on each sum.
  for (size_t first = 0, end = 0; first < count; first = end) {
    const Frame& frame = frames[first];
    while (end < count && frames[end].reason == frame.reason && frames[end].exit == frame.exit) end++;
    bool spared = verdict_of(frame.reason) == Verdict::dropped && frame.exit != Exit::dropped;
    counters[static_cast<size_t>(frame.reason) + (spared ? Totals::kSpared : 0)].add(end - first);
    if (frame.exit == Exit::replaced) new_frames -= end - first;
  }
  if (new_frames) counters[Totals::kMade].add(new_frames);
}

Tally::Totals Tally::totals() const {
  Totals totals;
  for (size_t i = 0; i < Totals::kSize; i++) {
    totals.counts_[i] -= at_reset_[i].get();
    for (const Counters& counters : threads_) totals.counts_[i] += counters[i].get();
  }
  return totals;
}

void Tally::reset() {
  Totals since = totals();
  for (size_t i = 0; i < Totals::kSize; i++) at_reset_[i].add(since.counts_[i]);
}

uint64_t Tally::Totals::count() const { return std::accumulate(&counts_[0], &counts_[kMade], uint64_t{0}); }

std::string Tally::Totals::verdicts() const {
  std::array<uint64_t, kVerdictNames.size()> sums{};
  for (size_t i = 0; i < kMade; i++) sums[static_cast<size_t>(verdict_at(i))] += counts_[i];
  std::string text;
  for (size_t i = 0; i < sums.size(); i++) append_count(text, kVerdictNames[i], sums[i]);
  return text;
}

std::string Tally::Totals::reasons() const {
  std::string text;
  for (size_t i = 0; i < kSpared; i++) append_count(text, kReasonNames[i], counts_[i] + counts_[kSpared + i]);
  return text;
}

std::string Tally::Totals::spared() const {
  std::string text;
  for (size_t i = 0; i < kSpared; i++) append_count(text, kReasonNames[i], counts_[kSpared + i]);
  return text;
}

std::string Tally::Totals::pairs() const {
  std::string text;
  for (size_t i = 0; i < kMade; i++) {
    if (counts_[i]) text.append(kVerdictNames[static_cast<size_t>(verdict_at(i))]).append(" ");
    append_count(text, kReasonNames[i % kSpared], counts_[i]);
  }
  return text;
}

}  // namespace passgate
