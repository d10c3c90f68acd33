// The one thread's work: tasks, timers and file descriptors. It sleeps whenever no task is scheduled.
#pragma once

#include <click/timer.hh>
#include <poll.h>
#include <functional>
#include <map>
#include <vector>

namespace engine {

class Loop {
 public:
  void add(Task* task) { tasks_.push_back(task); }
  void add(Timer* timer) { timers_.push_back(timer); }

  // Calls `ready` for as long as the descriptor has one of the poll events, or an error.
  void watch(int descriptor, short events, std::function<void()> ready);
  void unwatch(int descriptor) { watches_.erase(descriptor); }

  // For input that can be seen without a system call. `take` passes on one burst, and returns whether it
  // found any. The source must watch a descriptor too, to wake the loop.
  void add_source(std::function<bool()> take) { sources_.push_back(std::move(take)); }

  void run();
  void stop() { stopped_ = true; }

 private:
  struct Watch {
    short events;
    std::function<void()> ready;
  };

  bool run_tasks();
  bool run_sources();
  void run_timers(Timestamp now);
  Timestamp wait(bool busy);

  std::vector<Task*> tasks_;
  std::vector<Timer*> timers_;
  std::vector<std::function<bool()>> sources_;
  std::map<int, Watch> watches_;
  std::vector<pollfd> polled_;
  bool stopped_ = false;
};

}  // namespace engine
