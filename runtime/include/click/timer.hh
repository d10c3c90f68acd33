#pragma once

#include <click/task.hh>
#include <click/timestamp.hh>

// When it expires, calls its element's run_timer or schedules its task.
class Timer {
 public:
  explicit Timer(Element* element) : element_(element) {}
  explicit Timer(Task* task) : task_(task) {}
  void initialize(Element* owner);
  void schedule_after(const Timestamp& delay) { expiry_ = Timestamp::now_steady() + delay; }
  void unschedule() { expiry_ = {}; }
  bool scheduled() const { return static_cast<bool>(expiry_); }
  const Timestamp& expiry_steady() const { return expiry_; }

  // Only this engine has this.
  void run();

 private:
  Element* element_ = nullptr;
  Task* task_ = nullptr;
  Timestamp expiry_;
};
