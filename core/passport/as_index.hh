// From an AS to a number that is zero at first.
#pragma once

#include "core/hash_index.hh"
#include "core/huge_pages.hh"
#include "core/passport/route.hh"
#include "core/prefetch.hh"

namespace passgate::passport {

// The registries hand out AS numbers from the bottom, so public ones index an array. The rest are hashed.
class AsIndex {
 public:
  uint32_t find(Asn as) const { return as < low_.size() ? low_[as] : find_high(as); }
  void prefetch(Asn as) const {
    if (as < low_.size()) prefetch_line(&low_[as]);
  }

  // After this, setting these ASes takes no memory.
  void make_room(const std::vector<Asn>& ases) {
    std::vector<Asn> high;
    for (Asn as : ases) as < kLowLimit ? reach(as) : high.push_back(as);
    high_.make_room(high);
  }

  void set(Asn as, uint32_t value) {
    if (as < kLowLimit) {
      reach(as);
      low_[as] = value;
      return;
    }
    if (uint32_t former = find_high(as)) high_.remove(as, former);
    if (value) high_.add(as, value);
  }

 private:
  static constexpr Asn kShortLimit = 1 << 16, kLowLimit = 1 << 19;

  // In one step, since growing copies. A lab's few ASes keep it small.
  void reach(Asn as) {
    if (as >= low_.size()) low_.resize(as < kShortLimit ? kShortLimit : kLowLimit);
  }

  [[gnu::noinline]] uint32_t find_high(Asn as) const {
    return high_.find(as, [](uint32_t) { return true; });
  }

  HugeVector<uint32_t> low_;
  BasicHashIndex<Asn> high_;
};

}  // namespace passgate::passport
