#include "runtime/loop.hh"

#include <poll.h>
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

// Spreads the cost of a poll over many packets, and still looks at the devices every few microseconds.
constexpr int kRoundsPerPoll = 64;

}  // namespace

void Loop::watch(int descriptor, short events, std::function<void()> ready) {
  watches_[descriptor] = {events, std::move(ready)};
}

void Loop::run() {
  while (!stopped_) {
    run_timers();
    bool busy = run_tasks();
    if (!stopped_) wait(busy);
  }
}

// Gives each scheduled task one turn per round, as Click does, so that no task outruns the one after it.
// Returns whether work may be left.
bool Loop::run_tasks() {
  for (int round = 0; round < kRoundsPerPoll && !stopped_; round++) {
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

void Loop::run_timers() {
  Timestamp now = Timestamp::now_steady();
  for (Timer* timer : timers_) {
    if (timer->scheduled() && !(now < timer->expiry_steady())) timer->run();
  }
}

void Loop::wait(bool busy) {
  Timestamp now = Timestamp::now_steady();
  std::optional<Timestamp> until;
  if (busy) until = now;
  for (const Timer* timer : timers_) {
    if (timer->scheduled() && (!until || timer->expiry_steady() < *until)) until = timer->expiry_steady();
  }
  Timestamp delay = std::max(until.value_or(now), now) - now;
  timespec timeout{delay.sec(), delay.nsec()};

  std::vector<pollfd> polled;
  polled.reserve(watches_.size());
  for (const auto& [descriptor, watch] : watches_) polled.push_back({descriptor, watch.events, 0});
  if (ppoll(polled.data(), polled.size(), until ? &timeout : nullptr, nullptr) <= 0) return;
  for (const pollfd& entry : polled) {
    auto found = entry.revents ? watches_.find(entry.fd) : watches_.end();
    if (found == watches_.end()) continue;
    std::function<void()> ready = found->second.ready;  // a copy, because it may end its own watch
    ready();
  }
}

}  // namespace engine
