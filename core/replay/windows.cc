#include "core/replay/windows.hh"

#include "core/text.hh"

namespace passgate::replay {
namespace {

// Serial number arithmetic, RFC 1982.
bool ahead(uint32_t a, uint32_t b) { return static_cast<int32_t>(a - b) > 0; }
uint32_t later(uint32_t a, uint32_t b) { return ahead(a, b) ? a : b; }

}  // namespace

Windows::Windows(const Settings& settings, Window* slots, size_t slot_count)
    : length_(settings.window),
      pace_(settings.interval + settings.delay),
      slots_(slots),
      slot_count_(slot_count) {
  for (size_t i = 0; i < slot_count; i++) size_ += slots[i].source.as != 0;
  if (size_ > slot_count / kSlotsPerSource) throw InputError("it is damaged: the table is overfull");
  for (Window* window = slots; window < slots + slot_count; window++) {
    if (window->source.as == 0) continue;
    window->base = window->highest;
    window->lowest = window->highest + 1;
    window->since = 0;
  }
}

Windows::Result Windows::check(const Source& source, uint32_t sequence, uint64_t now) {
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

Window* Windows::find_or_add(const Source& source, uint32_t sequence, uint64_t now) {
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
