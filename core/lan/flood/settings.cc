#include "core/lan/flood/settings.hh"

#include <charconv>
#include <cmath>
#include <string>

#include "core/text.hh"

namespace passgate::flood {

void Settings::check() const {
  if (period < kMinPeriod || period > kMaxPeriod) throw InputError("PERIOD must be from 1ms to 250ms");
  if (duration > period) throw InputError("DURATION must not exceed PERIOD");
  if (frame_time() > period) throw InputError("at this RATE, one frame takes longer than PERIOD");
  // Otherwise an attacker would get more checks by staying under the threshold than by crossing it.
  uint64_t checks_per_second = verify * kSecond / period;
  if (threshold > checks_per_second) {
    throw InputError("THRESHOLD must not exceed VERIFY / PERIOD, which is " +
                     std::to_string(checks_per_second) + " a second");
  }
}

uint64_t parse_rate(std::string_view word) {
  double value = 0;
  const char* end = word.data() + word.size();
  const char* stop = std::from_chars(word.data(), end, value).ptr;
  std::string_view unit(stop, end - stop);
  value *= unit == "Gbps" ? 1e9 : unit == "Mbps" ? 1e6 : unit == "kbps" ? 1e3 : unit == "bps" ? 1 : 0;
  if (!(value >= 1 && value <= 100e9))
    throw InputError(quoted(word) + " is not a rate such as 100Mbps (up to 100Gbps)");
  return std::llround(value);
}

}  // namespace passgate::flood
