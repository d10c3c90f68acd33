// One row of the benchmark, and the memory that its packets lie in.
#pragma once

#include <algorithm>
#include <functional>
#include <stdexcept>
#include <string>
#include <vector>

#include "core/frame.hh"
#include "core/huge_pages.hh"

namespace passgate::bench {

// Only `run` is timed. It returns the number of packets that it handled.
struct Case {
  std::string name;
  std::function<void()> prepare;
  std::function<size_t()> run;
  std::function<void()> check;  // throws if a result of the run is wrong
};

inline void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

// Buffers side by side, as in a device's ring. All cases share them, and each fills them before its run.
class Packets {
 public:
  static constexpr size_t kStride = 128;

  explicit Packets(size_t count) : bytes_(count * kStride), lengths_(count), reasons_(count) {}

  size_t size() const { return reasons_.size(); }
  uint8_t* buffer(size_t number) { return &bytes_[number * kStride]; }
  uint8_t& length(size_t number) { return lengths_[number]; }
  Reason reason(size_t number) const { return reasons_[number]; }

  // Hands the frames, which start `headroom` into their buffers, to `step` in batches, and keeps their
  // reasons.
  template <typename Step>
  size_t feed(size_t headroom, Step step) {
    for (size_t first = 0; first < size(); first += kMaxBatch) {
      size_t count = std::min(kMaxBatch, size() - first);
      Frame frames[kMaxBatch];
      uint64_t now = time_of(first);
      for (size_t i = 0; i < count; i++)
        frames[i] = {buffer(first + i) + headroom, lengths_[first + i], {}, {}, now};
      step(frames, count);
      for (size_t i = 0; i < count; i++) reasons_[first + i] = frames[i].reason;
    }
    return size();
  }

  // Packets are as far apart as minimum-size ones on a 10 Gbit/s link.
  static uint64_t time_of(size_t number) { return number * 672 / 10; }

 private:
  HugeVector<uint8_t> bytes_;
  std::vector<uint8_t> lengths_;
  std::vector<Reason> reasons_;
};

class Internet;

struct Bench {
  bool quick;
  const Internet& internet;
  Packets& packets;
  std::vector<Case> cases;
};

// Each adds its cases. What takes long to set up waits for the first `prepare`.
void add_peers(Bench& bench);
void add_passport(Bench& bench);
void add_fpac(Bench& bench);
void add_piskes(Bench& bench);

// As JSON: the bytes that a DNS guard takes when it is new, and after a client for each packet.
std::string weigh_guard(Bench& bench);

}  // namespace passgate::bench
