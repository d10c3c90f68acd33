#include "core/replay/windows.hh"

#include "core/text.hh"

namespace passgate::replay {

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

}  // namespace passgate::replay
