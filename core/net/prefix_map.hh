// The value of each prefix, by exact match.
#pragma once

#include <map>
#include <utility>

#include "core/hash_index.hh"
#include "core/net/address.hh"

namespace passgate {

class PrefixMap {
 public:
  static constexpr uint32_t kNone = HashIndex::kNone;

  uint32_t find(const Prefix& prefix) const {
    if (prefix.length <= kLongestPacked) return packed_.find(pack(prefix), [](uint32_t) { return true; });
    auto found = long_.find({prefix.base, prefix.length});
    return found == long_.end() ? kNone : found->second;
  }

  // Returns the former value. Setting kNone removes the prefix.
  uint32_t set(const Prefix& prefix, uint32_t value) {
    uint32_t former = find(prefix);
    if (prefix.length <= kLongestPacked) {
      if (former != kNone) packed_.remove(pack(prefix), former);
      if (value != kNone) packed_.add(pack(prefix), value);
    } else if (value == kNone) {
      long_.erase({prefix.base, prefix.length});
    } else {
      long_[{prefix.base, prefix.length}] = value;
    }
    return former;
  }

  size_t size() const { return packed_.size() + long_.size(); }

 private:
  static constexpr unsigned kLongestPacked = 62;

  // The prefix's bits, then a one to mark their end, and the family last.
  static uint64_t pack(const Prefix& prefix) {
    return prefix.base.high | uint64_t{1} << (63 - prefix.length) | uint64_t{prefix.base.v6};
  }

  HashIndex packed_;
  std::map<std::pair<Address, uint8_t>, uint32_t> long_;
};

}  // namespace passgate
