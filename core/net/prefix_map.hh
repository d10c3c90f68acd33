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
    if (is_short(prefix)) return find_in(short_, pack(prefix) >> 32);
    if (prefix.length <= kLongestPacked) return find_in(packed_, pack(prefix));
    auto found = long_.find({prefix.base, prefix.length});
    return found == long_.end() ? kNone : found->second;
  }

  // Returns the former value. Setting kNone removes the prefix.
  uint32_t set(const Prefix& prefix, uint32_t value) {
    uint32_t former = find(prefix);
    if (is_short(prefix)) {
      replace_in(short_, pack(prefix) >> 32, former, value);
    } else if (prefix.length <= kLongestPacked) {
      replace_in(packed_, pack(prefix), former, value);
    } else if (value == kNone) {
      long_.erase({prefix.base, prefix.length});
    } else {
      long_[{prefix.base, prefix.length}] = value;
    }
    return former;
  }

  size_t size() const { return short_.size() + packed_.size() + long_.size(); }

 private:
  static constexpr unsigned kLongestPacked = 62;

  // Most prefixes, for which the upper half of the packed form is enough.
  static bool is_short(const Prefix& prefix) { return !prefix.base.v6 && prefix.length < 32; }

  template <typename Index>
  static uint32_t find_in(const Index& index, uint64_t key) {
    return index.find(key, [](uint32_t) { return true; });
  }
  template <typename Index>
  static void replace_in(Index& index, uint64_t key, uint32_t former, uint32_t value) {
    if (former != kNone) index.remove(key, former);
    if (value != kNone) index.add(key, value);
  }

  // The prefix's bits, then a one to mark their end, and the family last.
  static uint64_t pack(const Prefix& prefix) {
    return prefix.base.high | uint64_t{1} << (63 - prefix.length) | uint64_t{prefix.base.v6};
  }

  BasicHashIndex<uint32_t> short_;
  HashIndex packed_;
  std::map<std::pair<Address, uint8_t>, uint32_t> long_;
};

}  // namespace passgate
