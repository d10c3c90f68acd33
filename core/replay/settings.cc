#include "core/replay/settings.hh"

#include <sstream>

#include "core/text.hh"

namespace passgate::replay {
namespace {

void require_more(uint64_t left, uint64_t right, const char* inequality, const char* otherwise) {
  if (left > right) return;
  std::ostringstream message;
  message << "unsafe: " << inequality << " fails (" << static_cast<double>(left) / kMillisecond
          << " ms against " << static_cast<double>(right) / kMillisecond << " ms), so " << otherwise;
  throw InputError(message.str());
}

}  // namespace

void Settings::check() const {
  require_more(window * interval, jitter, "WINDOW * INTERVAL > JITTER", "reordered packets would be dropped");
  // Rotation follows the packets' own times, so there is no timer's slack to allow for.
  require_more((filters - 1) * rotation, (window + 1) * (interval + delay),
               "(FILTERS - 1) * ROTATION > (WINDOW + 1) * (INTERVAL + DELAY)", "replays would pass");
}

}  // namespace passgate::replay
