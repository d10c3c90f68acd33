// What lets several forwarding threads share a router. Threads are numbered from 0, and their count is fixed.
#pragma once

#include <atomic>
#include <cstdint>
#include <deque>
#include <exception>
#include <thread>

namespace passgate {

// One thread adds, and any may read.
class Counter {
 public:
  void add(uint64_t amount = 1) { set(get() + amount); }
  void set(uint64_t value) { value_.store(value, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_{0};
};

// A T for each thread, in cache lines of its own.
template <typename T>
class PerThread {
 public:
  struct alignas(64) Slot : T {
    template <typename... Arguments>
    explicit Slot(const Arguments&... arguments) : T(arguments...) {}
  };

  template <typename... Arguments>
  explicit PerThread(size_t threads, const Arguments&... arguments) {
    while (slots_.size() < threads) slots_.emplace_back(arguments...);
  }

  T& operator[](size_t thread) { return slots_[thread]; }
  const T& operator[](size_t thread) const { return slots_[thread]; }
  size_t size() const { return slots_.size(); }
  auto begin() { return slots_.begin(); }
  auto end() { return slots_.end(); }
  auto begin() const { return slots_.begin(); }
  auto end() const { return slots_.end(); }

 private:
  std::deque<Slot> slots_;  // never moves them
};

// For sections of a batch at most. With one thread it does nothing.
class SpinLock {
 public:
  explicit SpinLock(size_t threads) : needed_(threads > 1) {}

  void lock() {
    while (needed_ && held_.exchange(true, std::memory_order_acquire)) {
      // Yielding matters only if the holder has lost its processor.
      for (unsigned spins = 0; held_.load(std::memory_order_relaxed); spins++) {
        if (spins > kPatience) std::this_thread::yield();
      }
    }
  }
  void unlock() { held_.store(false, std::memory_order_release); }

 private:
  static constexpr unsigned kPatience = 10'000;

  bool needed_;
  std::atomic<bool> held_{false};
};

// Tells a writer when no thread can still see what it has replaced. Readers never wait.
//
// A reader makes a Visit and then loads the atomic pointer. A writer stores the pointer and then calls
// `wait`. Both use the default, sequentially consistent order.
class Readers {
  struct Turn {
    std::atomic<uint64_t> number{0};  // odd during a visit
  };

 public:
  // A thread makes one at a time, and writes nothing meanwhile.
  class Visit {
   public:
    Visit(Readers& readers, size_t thread)
        : turn_(readers.shared_ ? &readers.turns_[thread].number : nullptr) {
      if (turn_) ++*turn_;
    }
    ~Visit() {
      if (turn_) turn_->store(turn_->load(std::memory_order_relaxed) + 1, std::memory_order_release);
    }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

   private:
    std::atomic<uint64_t>* turn_;
  };

  explicit Readers(size_t threads) : shared_(threads > 1), turns_(threads) {}

  // Returns once the visits that are under way have ended.
  void wait() const {
    for (const Turn& turn : turns_) {
      uint64_t seen = turn.number;
      while (seen % 2 == 1 && turn.number == seen) std::this_thread::yield();
    }
  }

 private:
  bool shared_;
  PerThread<Turn> turns_;
};

// A large value that changes in place, whole, and without holding up its readers. With several threads there
// are two copies: a change goes to the idle one, the readers move over, and it goes to the other.
template <typename T>
class LeftRight {
 public:
  template <typename... Arguments>
  explicit LeftRight(size_t threads, const Arguments&... arguments)
      : readers_(threads), copies_(threads > 1 ? 2 : 1, arguments...), live_(&copies_[0]) {}

  Readers& readers() { return readers_; }
  // For a thread on a Visit, and for the writer.
  const T& live() const { return *live_; }

  // Calls `change(copy, done)` for each copy, where `done` is the copy that has the change already, or null.
  // One writer at a time. The first call may throw if it leaves the value as it was, and then so does this.
  template <typename Change>
  void write(Change change) {
    T* former = live_;
    T* next = &copies_[former == &copies_[0] ? copies_.size() - 1 : 0];
    if (idle_is_behind_) *next = *former;
    idle_is_behind_ = false;
    change(*next, static_cast<const T*>(nullptr));
    if (next == former) return;
    live_ = next;
    readers_.wait();
    try {
      change(*former, static_cast<const T*>(next));
    } catch (const std::exception&) {
      idle_is_behind_ = true;  // the readers have the change, so it stands
    }
  }

 private:
  Readers readers_;
  PerThread<T> copies_;
  std::atomic<T*> live_;
  bool idle_is_behind_ = false;
};

}  // namespace passgate
