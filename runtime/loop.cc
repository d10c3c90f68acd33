#include "runtime/loop.hh"

#include <algorithm>
#include <optional>

#include "runtime/router.hh"

void Task::initialize(Element* owner, bool schedule) {
  owner->router()->loop().add(this);
  scheduled_ = schedule;
}

void Task::run() {
  scheduled_ = false;
  element_->run_task(this);
}

void Timer::initialize(Element* owner) { owner->router()->loop().add(this); }

void Timer::run() {
  unschedule();
  if (task_) return task_->reschedule();
  element_->run_timer(this);
}

namespace engine {
namespace {

// The tasks get this many rounds to pass on one burst from each source, some of them a packet at a time.
constexpr int kRoundsPerTurn = 64;
// A busy loop polls only this often, which spreads a poll's cost.
constexpr int64_t kPollMicroseconds = 500;

}  // namespace

void Loop::watch(int descriptor, short events, std::function<void()> ready) {
  watches_[descriptor] = {events, std::move(ready)};
}

void Loop::run() {
  Timestamp next_poll;
  while (!stopped_) {
    Timestamp now = Timestamp::now_steady();
    run_timers(now);
    bool busy = run_sources();
    busy |= run_tasks();
    if (stopped_ || (busy && now < next_poll)) continue;
    // A client may send requests back to back, so packets get at least as long as the last one took.
    Timestamp served = wait(busy);
    next_poll = Timestamp::now_steady() + std::max(served, Timestamp::make_usec(kPollMicroseconds));
  }
}

bool Loop::run_sources() {
  bool found = false;
  for (const auto& take : sources_) found |= take();
  return found;
}

// Gives each scheduled task one turn per round, as Click does, so that no task outruns the one after it.
// Returns whether work may be left.
bool Loop::run_tasks() {
  for (int round = 0; round < kRoundsPerTurn && !stopped_; round++) {
    bool ran = false;
    for (Task* task : tasks_) {
      if (!task->scheduled()) continue;
      task->run();
      ran = true;
    }
    if (!ran) return false;
  }
  return true;
}

void Loop::run_timers(Timestamp now) {
  for (Timer* timer : timers_) {
    if (timer->scheduled() && !(now < timer->expiry_steady())) timer->run();
  }
}

// Returns the time that it spent serving descriptors.
Timestamp Loop::wait(bool busy) {
  Timestamp now = Timestamp::now_steady();
  std::optional<Timestamp> until;
  if (busy) until = now;
  for (const Timer* timer : timers_) {
    if (timer->scheduled() && (!until || timer->expiry_steady() < *until)) until = timer->expiry_steady();
  }
  Timestamp delay = std::max(until.value_or(now), now) - now;
  timespec timeout{delay.sec(), delay.nsec()};

  polled_.clear();
  for (const auto& [descriptor, watch] : watches_) polled_.push_back({descriptor, watch.events, 0});
  if (ppoll(polled_.data(), polled_.size(), until ? &timeout : nullptr, nullptr) <= 0) return {};
  Timestamp woken = Timestamp::now_steady();
  for (const pollfd& entry : polled_) {
    auto found = entry.revents ? watches_.find(entry.fd) : watches_.end();
    if (found == watches_.end()) continue;
    std::function<void()> ready = found->second.ready;  // a copy, because it may end its own watch
    ready();
  }
  return Timestamp::now_steady() - woken;
}

}  // namespace engine
