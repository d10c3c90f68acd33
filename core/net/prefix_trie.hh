// Longest-prefix match for IPv4 and IPv6, sized for a full Internet table. A lookup's cost is its cache
// misses.
//
// The root is indexed by the first 24 bits, which settles nearly every IPv4 address in one read. An entry is
// one of three things:
//
//   a leaf     the answer. Shorter prefixes are copied into all the leaves they cover, so nothing backtracks
//   a list     a cache line with the five prefixes or fewer that lie below the entry. This cuts short
//              the long, thin paths of IPv6
//   a branch   a cache line of 16 entries, for the next 4 bits
//
// An update rewrites only the entries that its prefix covers. A prefix of under 8 bits would cover millions,
// so those have a small table of their own, for the addresses that find nothing else.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

#include "core/frame.hh"
#include "core/huge_pages.hh"
#include "core/net/prefix_map.hh"
#include "core/prefetch.hh"

namespace passgate {

class PrefixTrie {
 public:
  using Value = uint32_t;
  static constexpr Value kNone = PrefixMap::kNone;
  static constexpr Value kMaxValue = (1U << 23) - 1;

  static constexpr size_t kMaxNodes = size_t{1} << 24;  // 1 GiB

  // Both return the prefix's former value, or kNone. Only a new prefix can be refused, for want of memory or
  // of nodes, and that changes nothing.
  Value insert(const Prefix& prefix, Value value);
  Value erase(const Prefix& prefix);
  void reserve_as(const PrefixTrie& other) { nodes_.reserve(other.nodes_.capacity()); }

  void prefetch(const Address& address) const { prefetch_line(&root_[root_index(address)]); }

  Value lookup(const Address& address) const {
    Entry entry = root_[root_index(address)];
    for (unsigned depth = kRootBits; !is_leaf(entry); depth += kBranchBits)
      entry = descend(entry, address, depth);
    return answer(entry, address);
  }

  class Walk;

  size_t size() const { return prefixes_.size(); }
  size_t node_count() const { return nodes_.size() - free_count_; }

 private:
  // A leaf has a zero, 8 bits of prefix length, and the value. The others have their kind and a node's
  // number.
  using Entry = uint32_t;
  static constexpr Entry kBranch = 2U << 30, kList = 3U << 30;
  static constexpr unsigned kLengthShift = 23;
  static constexpr unsigned kWideBits = 8;
  static constexpr unsigned kRootBits = 24;
  static constexpr unsigned kBranchBits = 4;

  // Prefixes of up to 64 bits, shortest first. Free places come last, and hold a leaf of length 0.
  struct List {
    static constexpr size_t kRoom = 5;
    static constexpr unsigned kLongest = 64;

    uint64_t bases[kRoom];
    Entry leaves[kRoom];
    Entry otherwise;

    Entry match(const Address& address) const {
      Entry found = otherwise;
      for (size_t i = 0; i < kRoom; i++) {
        unsigned length = length_of(leaves[i]);
        bool covers = (length != 0) & ((address.high ^ bases[i]) >> (-length % 64) == 0);
        found ^= (found ^ leaves[i]) & -Entry{covers};  // a branch here would be a guess
      }
      return found;
    }
    size_t size() const;
    void remove(const Prefix& prefix);
    bool add(const Prefix& prefix, Entry leaf);
  };
  union alignas(64) Node {
    Entry entries[1 << kBranchBits];
    List list;
  };

  static bool is_leaf(Entry entry) { return entry < kBranch; }
  static bool is_list(Entry entry) { return entry >= kList; }
  static size_t node_of(Entry entry) { return entry & ~kList; }
  static Value value_of(Entry leaf) { return leaf & kMaxValue; }
  static unsigned length_of(Entry leaf) { return leaf >> kLengthShift; }
  static Entry make_leaf(unsigned length, Value value) { return length << kLengthShift | value; }

  static size_t root_index(const Address& address) {
    return size_t{address.v6} << kRootBits | address.high >> (64 - kRootBits);
  }
  static size_t wide_index(const Address& address) { return root_index(address) >> (kRootBits - kWideBits); }
  Value answer(Entry leaf, const Address& address) const {
    return value_of(__builtin_expect(leaf != 0, 1) ? leaf : wide_[wide_index(address)]);
  }
  static size_t branch_index(const Address& address, unsigned depth) {
    return (depth < 64 ? address.high : address.low) << depth % 64 >> (64 - kBranchBits);
  }
  Entry descend(Entry entry, const Address& address, unsigned depth) const {
    const Node& node = nodes_[node_of(entry)];
    return is_list(entry) ? node.list.match(address) : node.entries[branch_index(address, depth)];
  }

  struct Change {
    Prefix prefix;
    Entry leaf;  // for its addresses; a shorter prefix's when it is erased
  };
  void make_room();
  void apply(const Change& change);
  Entry apply_below(Entry entry, unsigned depth, const Change& change);
  Entry apply_to_list(Entry entry, unsigned depth, const Change& change);
  Entry apply_to_branch(Entry entry, unsigned depth, const Change& change);
  void paint(Entry* first, size_t count, const Change& change);
  Entry make_node(Entry kind, Entry fill);
  Entry free_node(Entry entry, Entry leaf);
  Entry covering_leaf(const Prefix& prefix) const;

  HugeArray<Entry> root_{size_t{2} << kRootBits};
  HugeVector<Node> nodes_;
  uint32_t first_free_ = 0;  // each free node's first entry is the number of the next
  size_t free_count_ = 0;
  std::array<Entry, 2 << kWideBits> wide_{};
  PrefixMap prefixes_;  // also those that longer ones hide
};

// Takes at most kMaxBatch addresses down together, so that their cache misses overlap.
class PrefixTrie::Walk {
 public:
  Walk(const PrefixTrie& trie, const Address* addresses, size_t count)
      : trie_(trie), addresses_(addresses), left_(count) {
    for (size_t i = 0; i < count; i++) trie.prefetch(addresses[i]);
  }

  // Reads one level, and starts fetching the next. Returns whether the walk has ended.
  bool step();
  void finish() {
    while (!step()) {
    }
  }

  Value value(size_t number) const { return trie_.answer(entries_[number], addresses_[number]); }

 private:
  void read_root();
  void read_nodes();

  const PrefixTrie& trie_;
  const Address* addresses_;
  unsigned depth_ = 0;
  size_t left_;
  uint8_t unfinished_[kMaxBatch];  // the numbers of those that are left
  Entry entries_[kMaxBatch];
};

}  // namespace passgate
