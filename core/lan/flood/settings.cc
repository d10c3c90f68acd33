#include "core/lan/flood/settings.hh"

#include <string>

#include "core/text.hh"

namespace passgate::flood {

void Settings::check() const {
  if (period < kMinPeriod || period > kMaxPeriod) throw InputError("PERIOD must be from 1ms to 250ms");
  if (duration > period) throw InputError("DURATION must not exceed PERIOD");
  if (rate == 0 || frame_time() > period)
    throw InputError("at this RATE, one frame takes longer than PERIOD");
  // Otherwise an attacker would get more checks by staying under the threshold than by crossing it.
  uint64_t checks_per_second = verify * kSecond / period;
  if (threshold > checks_per_second) {
    throw InputError("THRESHOLD must not exceed VERIFY / PERIOD, which is " +
                     std::to_string(checks_per_second) + " a second");
  }
}

}  // namespace passgate::flood
