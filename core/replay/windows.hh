// The sequence windows, one per stamper and key. They are never expired: a forgotten window would accept its
// source's recorded traffic again.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/replay/settings.hh"
#include "core/prefetch.hh"

namespace passgate::replay {

inline constexpr uint32_t kDefaultSources = 500'000;

struct Source {
  uint32_t as;      // never 0
  uint32_t stream;  // tells the AS's stampers and key slots apart
  uint32_t key;     // a fingerprint of the key in that slot
};

// This is also the layout in the file.
struct Window {
  Source source;  // all zeros in a free slot
  uint32_t base;
  uint32_t highest;  // the highest number accepted
  uint32_t lowest;   // nothing below this is accepted, whatever the time
  uint64_t since;
};
static_assert(sizeof(Window) == 32);

// A hash table in the caller's memory, which may outlive the process.
class Windows {
 public:
  enum class Result : uint8_t { inside, stale, no_room };

  static constexpr size_t kSlotsPerSource = 2;

  // The slots are zeros, or what an earlier run left. The filters of that run are gone, so each of its
  // windows is closed up to the highest number that it accepted. Time starts again at zero.
  Windows(const Settings& settings, Window* slots, size_t slot_count);

  void prefetch(const Source& source) const { prefetch_line(&slots_[home(source)]); }
  Result check(const Source& source, uint32_t sequence, uint64_t now);

  size_t size() const { return size_; }

 private:
  // Serial number arithmetic, RFC 1982.
  static bool ahead(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) > 0; }
  static uint32_t later(uint32_t a, uint32_t b) { return ahead(a, b) ? a : b; }

  size_t home(const Source& source) const {
    uint64_t hash = (uint64_t{source.as} << 8 | source.stream) * 0x9E3779B97F4A7C15;
    return (hash >> 32) * slot_count_ >> 32;
  }
  Window* find_or_add(const Source& source, uint32_t sequence, uint64_t now);

  uint32_t length_;  // M
  uint64_t pace_;    // T + Delta
  Window* slots_;
  size_t slot_count_;
  size_t size_ = 0;
};

inline Windows::Result Windows::check(const Source& source, uint32_t sequence, uint64_t now) {
  Window* window = find_or_add(source, sequence, now);
  if (!window) return Result::no_room;

  uint32_t current = window->base + static_cast<uint32_t>((now - window->since) / pace_);
  if (ahead(sequence, current)) {
    current = window->base = sequence;
    window->since = now;
  }
  window->lowest = later(window->lowest, current - length_);
  if (static_cast<int32_t>(sequence - window->lowest) < 0) return Result::stale;
  window->highest = later(window->highest, sequence);
  return Result::inside;
}

inline Window* Windows::find_or_add(const Source& source, uint32_t sequence, uint64_t now) {
  auto same_stream = [&](const Source& held) { return held.as == source.as && held.stream == source.stream; };
  size_t at = home(source);
  while (slots_[at].source.as != 0 && !same_stream(slots_[at].source))
    at = at + 1 == slot_count_ ? 0 : at + 1;

  Window& window = slots_[at];
  if (window.source.as == 0) {
    if (size_ == slot_count_ / kSlotsPerSource) return nullptr;
    size_++;
  } else if (window.source.key == source.key) {
    return &window;
  }
  window = {source, sequence, sequence, sequence - length_, now};
  return &window;
}

}  // namespace passgate::replay
