// The one thread's work: tasks, timers and file descriptors. It sleeps whenever no task is scheduled.
#pragma once

#include <click/timer.hh>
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

  void run();
  void stop() { stopped_ = true; }

 private:
  struct Watch {
    short events;
    std::function<void()> ready;
  };

  bool run_tasks();
  void run_timers();
  void wait(bool busy);

  std::vector<Task*> tasks_;
  std::vector<Timer*> timers_;
  std::map<int, Watch> watches_;
  bool stopped_ = false;
};

}  // namespace engine
