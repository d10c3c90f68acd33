// A limit on how often something costly may happen.
#pragma once

#include "core/fpac/policer.hh"

namespace passgate::cll {

class Budget {
 public:
  // A tenth of a second's worth may come at once. Zero is no limit.
  explicit Budget(uint32_t per_second) : unlimited_(per_second == 0) {
    bucket_.set_limits(uint64_t{per_second} * 8, std::max(per_second / 10, 1U));  // an event counts as a byte
  }

  bool spend(uint64_t now) { return unlimited_ || bucket_.admit(1, now); }

 private:
  bool unlimited_;
  fpac::Policer bucket_;
};

}  // namespace passgate::cll
