// Longest-prefix match for IPv4 and IPv6, sized for a full Internet table.
//
// Each family has a root indexed by the first 20 bits, and below it nodes of 16 entries indexed by 4 bits
// each. Every entry holds either a child or the answer itself, so a lookup never backtracks: a /24 takes two
// reads. An update rewrites only the entries that its prefix covers.
#pragma once

#include <cstddef>
#include <cstdint>
#include <unordered_map>
#include <vector>

#include "core/net/address.hh"

namespace passgate {

class PrefixTrie {
 public:
  using Value = uint32_t;
  static constexpr Value kNone = 0;
  static constexpr Value kMaxValue = (1U << 23) - 1;

  PrefixTrie();

  // Both return the prefix's former value, or kNone.
  Value insert(const Prefix& prefix, Value value);
  Value erase(const Prefix& prefix);

  Value lookup(const Address& address) const {
    Entry entry = entries_[root_index(address)];
    for (unsigned depth = kRootBits; is_child(entry); depth += kNodeBits) {
      entry = entries_[child_index(entry, address, depth)];
    }
    return value_of(entry);
  }

  // Walks all the addresses down together, so that their cache misses overlap.
  void lookup(const Address* addresses, size_t count, Value* values) const;

  size_t size() const { return prefixes_.size(); }
  size_t node_count() const { return (entries_.size() - kRootEntries) / kNodeEntries - free_nodes_.size(); }

 private:
  // A child: the top bit, and the index of its first entry. A leaf: 8 bits of prefix length, and the value.
  using Entry = uint32_t;
  static constexpr Entry kChild = 1U << 31;
  static constexpr unsigned kLengthShift = 23;
  static constexpr unsigned kRootBits = 20;
  static constexpr unsigned kNodeBits = 4;
  static constexpr size_t kRootEntries = size_t{2} << kRootBits;
  static constexpr size_t kNodeEntries = size_t{1} << kNodeBits;

  struct Hash {
    size_t operator()(const Prefix& prefix) const noexcept;
  };

  static bool is_child(Entry entry) { return entry & kChild; }
  static Value value_of(Entry leaf) { return leaf & kMaxValue; }
  static unsigned length_of(Entry leaf) { return leaf >> kLengthShift; }
  static Entry make_leaf(unsigned length, Value value) { return length << kLengthShift | value; }

  static size_t root_index(const Address& address) {
    return size_t{address.v6} << kRootBits | address.high >> (64 - kRootBits);
  }
  static size_t child_index(Entry child, const Address& address, unsigned depth) {
    uint64_t half = depth < 64 ? address.high : address.low;
    return (child & ~kChild) + (half >> (64 - kNodeBits - depth % 64) & (kNodeEntries - 1));
  }

  void assign(const Prefix& prefix, Entry leaf, size_t index, unsigned depth);
  void paint(size_t first, size_t count, unsigned length, Entry leaf);
  Entry make_node(Entry fill);
  Entry covering_leaf(const Prefix& prefix) const;

  std::vector<Entry> entries_;
  std::vector<Entry> free_nodes_;
  std::unordered_map<Prefix, Value, Hash> prefixes_;  // also those that longer ones hide
};

}  // namespace passgate
