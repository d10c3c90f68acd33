#pragma once

#include <unistd.h>

namespace engine {

// Owns a file descriptor.
class Descriptor {
 public:
  explicit Descriptor(int number = -1) : number_(number) {}
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { reset(-1); }

  void reset(int number) {
    if (number_ >= 0) close(number_);
    number_ = number;
  }
  operator int() const { return number_; }

 private:
  int number_;
};

}  // namespace engine
