#include <click/config.h>
#include "counterfloodstep.hh"

#include <algorithm>
#include <utility>

CLICK_DECLS

using namespace passgate;

int CounterFloodStep::configure_from(Args& args) {
  state_ = CounterFloodState::read_from(args);
  return state_ ? args.complete() : -1;
}

int CounterFloodStep::initialize(ErrorHandler* errh) {
  timer_.initialize(this);
  return FrameElement::initialize(errh);
}

void CounterFloodStep::process(Frame* frames, size_t count) {
  Host& host = state_->host();
  std::unique_lock lock(host.lock);
  std::optional<uint64_t> next_before = next_event(host);
  uint64_t now = state_->time_of(0);  // under the lock, so that it never runs backwards between threads
  for (size_t i = 0; i < count; i++) {
    auto add = [&](Bytes bytes) { new_frames().push_back({i, Exit::onward, std::move(bytes)}); };
    if (!state_->simulated()) frames[i].time = now;
    do {
      for (Bytes& bytes : due(host, frames[i].time)) add(std::move(bytes));
    } while (state_->simulated() && next_event(host).value_or(UINT64_MAX) <= frames[i].time);
    if (std::optional<Bytes> bytes = step(host, frames[i])) add(std::move(*bytes));
  }
  bool changed = next_event(host) != next_before;
  lock.unlock();
  if (changed && !state_->simulated()) set_timer();
}

void CounterFloodStep::run_timer(Timer*) {
  std::unique_lock lock(state_->host().lock);
  std::vector<Bytes> frames = due(state_->host(), state_->time_of(0));
  lock.unlock();
  for (const Bytes& bytes : frames) send_new(bytes);
  set_timer();
}

// Click runs timers under a lock of its own, so ours must be free while one is set. Another thread may then
// set an earlier time that this one overwrites, hence the second look.
void CounterFloodStep::set_timer() {
  auto wanted = [&] {
    std::lock_guard lock(state_->host().lock);
    return next_event(state_->host());
  };
  std::optional<uint64_t> set;
  for (std::optional<uint64_t> next = wanted(); next && next != set; next = wanted()) {
    uint64_t now = state_->time_of(0);
    timer_.schedule_after(Timestamp::make_nsec(static_cast<int64_t>(std::max(*next, now) - now)));
    set = next;
  }
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
ELEMENT_PROVIDES(CounterFloodStep)
