#include "core/piskes/freshness.hh"

#include <algorithm>
#include <mutex>

#include "core/text.hh"

namespace passgate::piskes {
namespace {

// With 11 bits each, that many in a block make about one fresh message in ten million a duplicate.
constexpr uint64_t kMessagesPerBlock = 8;

}  // namespace

replay::Settings Freshness::Settings::filters() const {
  if (window < kMillisecond) throw InputError("the window must be at least 1ms");
  replay::Settings settings;
  settings.rate = rate;
  // A message stamped a window ahead stays acceptable for two, and two filters remember for one rotation.
  settings.rotation = 2 * window + kMillisecond;
  uint64_t blocks = settings.rotation / kMillisecond * rate / 1000 / kMessagesPerBlock + 1;
  if (blocks > replay::Settings::kMaxBlocks)
    throw InputError("at this rate and window the replay filters would take more than 2 GiB");
  settings.blocks = blocks;
  return settings;
}

Freshness::Freshness(const Settings& settings, size_t threads)
    : window_(settings.window / kMillisecond),
      digests_(threads, random_block()),
      lock_(threads),
      filters_(settings.filters()) {}

void Freshness::check(Message* messages, size_t count, size_t thread) {
  Block digests[kMaxBatch];
  size_t places[kMaxBatch];
  replay::Bits masks[kMaxBatch];
  for (size_t i = 0; i < count; i++) digests[i] = messages[i].mac;
  digests_[thread].apply(digests, count);
  for (size_t i = 0; i < count; i++) {
    places[i] = filters_.locate(digests[i]);
    filters_.make_mask(digests[i], 0, masks[i]);
  }

  std::lock_guard lock(lock_);
  uint64_t floor = floor_;
  for (size_t i = 0; i < count; i++) {
    Message& message = messages[i];
    // Another thread may have moved the filters on, so age is judged by their time and not the message's.
    latest_ = std::max(latest_, message.now);
    filters_.advance(latest_);
    if (!is_near(message.timestamp, latest_)) {
      message.answer = Answer::stale;
    } else if (message.timestamp < floor) {
      message.answer = Answer::early;
    } else if (filters_.contains(places[i], masks[i])) {
      message.answer = Answer::duplicate;
    } else {
      filters_.insert(places[i], masks[i]);
      message.answer = Answer::fresh;
    }
  }
}

double Freshness::load() {
  std::lock_guard lock(lock_);
  return filters_.load();
}

}  // namespace passgate::piskes
