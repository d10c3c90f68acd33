#pragma once

#include <cstdint>
#include <ctime>

// A point in time or a duration, in nanoseconds.
class Timestamp {
 public:
  static constexpr int64_t nsec_per_sec = 1'000'000'000;

  Timestamp() = default;
  static Timestamp make_nsec(int64_t nsec) { return Timestamp(nsec); }
  static Timestamp make_nsec(int64_t sec, uint32_t nsec) { return Timestamp(sec * nsec_per_sec + nsec); }
  static Timestamp make_usec(int64_t usec) { return Timestamp(usec * 1000); }
  static Timestamp now() { return read(CLOCK_REALTIME); }
  static Timestamp now_steady() { return read(CLOCK_MONOTONIC); }

  int64_t sec() const { return nsec_ / nsec_per_sec; }
  uint32_t nsec() const { return nsec_ % nsec_per_sec; }
  uint32_t usec() const { return nsec() / 1000; }
  int64_t nsecval() const { return nsec_; }
  double doubleval() const { return static_cast<double>(nsec_) / nsec_per_sec; }
  explicit operator bool() const { return nsec_ != 0; }

  friend Timestamp operator+(Timestamp a, Timestamp b) { return Timestamp(a.nsec_ + b.nsec_); }
  friend Timestamp operator-(Timestamp a, Timestamp b) { return Timestamp(a.nsec_ - b.nsec_); }
  friend bool operator<(Timestamp a, Timestamp b) { return a.nsec_ < b.nsec_; }

 private:
  explicit Timestamp(int64_t nsec) : nsec_(nsec) {}

  static Timestamp read(clockid_t clock) {
    timespec time{};
    clock_gettime(clock, &time);
    return make_nsec(time.tv_sec, time.tv_nsec);
  }

  int64_t nsec_ = 0;
};
