#pragma once

class Element;

// Calls its element's run_task once each time that it is scheduled.
class Task {
 public:
  explicit Task(Element* element) : element_(element) {}
  void initialize(Element* owner, bool schedule);
  void reschedule() { scheduled_ = true; }
  bool scheduled() const { return scheduled_; }

  // Only this engine has this.
  void run();

 private:
  Element* element_;
  bool scheduled_ = false;
};
