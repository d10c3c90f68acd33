#include "core/net/prefix_trie.hh"

#include <algorithm>
#include <utility>

namespace passgate {

size_t PrefixTrie::Hash::operator()(const Prefix& prefix) const noexcept {
  // The map takes this modulo a prime, which mixes the bits.
  return prefix.base.high + prefix.base.low * 0x9E3779B97F4A7C15 + prefix.length;
}

PrefixTrie::PrefixTrie() : entries_(kRootEntries, make_leaf(0, kNone)) {}

PrefixTrie::Value PrefixTrie::insert(const Prefix& prefix, Value value) {
  assign(prefix, make_leaf(prefix.length, value), root_index(prefix.base), kRootBits);
  return std::exchange(prefixes_[prefix], value);
}

PrefixTrie::Value PrefixTrie::erase(const Prefix& prefix) {
  auto held = prefixes_.extract(prefix);
  if (held.empty()) return kNone;
  assign(prefix, covering_leaf(prefix), root_index(prefix.base), kRootBits);
  return held.mapped();
}

void PrefixTrie::lookup(const Address* addresses, size_t count, Value* values) const {
  // `values` holds each address's current entry until the last level.
  Entry any = 0;
  for (size_t i = 0; i < count; i++) any |= values[i] = entries_[root_index(addresses[i])];
  for (unsigned depth = kRootBits; is_child(any); depth += kNodeBits) {
    any = 0;
    for (size_t i = 0; i < count; i++) {
      // No branch: a finished lookup reads entry 0 and ignores it.
      Entry descend = is_child(values[i]) ? ~Entry{0} : 0;
      Entry next = entries_[child_index(values[i], addresses[i], depth) & descend];
      any |= values[i] = (next & descend) | (values[i] & ~descend);
    }
  }
  for (size_t i = 0; i < count; i++) values[i] = value_of(values[i]);
}

// Gives `leaf` to the prefix's addresses. `index` is the entry on its way down that stands for `depth` bits.
void PrefixTrie::assign(const Prefix& prefix, Entry leaf, size_t index, unsigned depth) {
  if (prefix.length <= depth) return paint(index, size_t{1} << (depth - prefix.length), prefix.length, leaf);

  Entry child = is_child(entries_[index]) ? entries_[index] : make_node(entries_[index]);
  entries_[index] = child;
  assign(prefix, leaf, child_index(child, prefix.base, depth), depth + kNodeBits);

  auto node = entries_.begin() + (child & ~kChild);
  auto inherited = [&](Entry entry) { return !is_child(entry) && length_of(entry) <= depth; };
  if (std::all_of(node, node + kNodeEntries, inherited)) {
    entries_[index] = *node;
    free_nodes_.push_back(child);
  }
}

// Overwrites every leaf in and below these entries, except those of prefixes longer than `length`.
void PrefixTrie::paint(size_t first, size_t count, unsigned length, Entry leaf) {
  for (size_t i = first; i < first + count; i++) {
    if (is_child(entries_[i])) {
      paint(entries_[i] & ~kChild, kNodeEntries, length, leaf);
    } else if (length_of(entries_[i]) <= length) {
      entries_[i] = leaf;
    }
  }
}

PrefixTrie::Entry PrefixTrie::make_node(Entry fill) {
  if (free_nodes_.empty()) {
    free_nodes_.push_back(kChild | entries_.size());
    entries_.resize(entries_.size() + kNodeEntries);
  }
  Entry child = free_nodes_.back();
  free_nodes_.pop_back();
  std::fill_n(entries_.begin() + (child & ~kChild), kNodeEntries, fill);
  return child;
}

PrefixTrie::Entry PrefixTrie::covering_leaf(const Prefix& prefix) const {
  for (uint8_t length = prefix.length; length-- > 0;) {
    auto found = prefixes_.find({prefix.base.masked(length), length});
    if (found != prefixes_.end()) return make_leaf(length, found->second);
  }
  return make_leaf(0, kNone);
}

}  // namespace passgate
