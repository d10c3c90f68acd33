#include "core/net/prefix_trie.hh"

#include <algorithm>

#include "core/room.hh"
#include "core/script.hh"

namespace passgate {

PrefixTrie::Value PrefixTrie::insert(const Prefix& prefix, Value value) {
  prefetch(prefix.base);
  if (prefix.length > kRootBits && prefixes_.find(prefix) == kNone) make_room();
  Value former = prefixes_.set(prefix, value);
  apply({prefix, make_leaf(prefix.length, value)});
  return former;
}

PrefixTrie::Value PrefixTrie::erase(const Prefix& prefix) {
  Value former = prefixes_.set(prefix, kNone);
  if (former != kNone) apply({prefix, covering_leaf(prefix)});
  return former;
}

bool PrefixTrie::Walk::step() {
  depth_ == 0 ? read_root() : read_nodes();
  for (size_t at = 0; at < left_; at++) prefetch_line(&trie_.nodes_[node_of(entries_[unfinished_[at]])]);
  return left_ == 0;
}

// These keep their lists by counting, since a branch on an entry's kind would be a guess.
void PrefixTrie::Walk::read_root() {
  const Entry* root = &trie_.root_[0];
  const Address* addresses = addresses_;
  size_t left = 0;
  for (size_t i = 0, count = left_; i < count; i++) {
    Entry entry = entries_[i] = root[root_index(addresses[i])];
    unfinished_[left] = i;
    left += !is_leaf(entry);
  }
  left_ = left;
  depth_ = kRootBits;
}

void PrefixTrie::Walk::read_nodes() {
  const Node* nodes = trie_.nodes_.data();
  const Address* addresses = addresses_;
  uint8_t lists[kMaxBatch];
  size_t list_count = 0, left = 0;
  for (size_t at = 0, count = left_, depth = depth_; at < count; at++) {
    uint8_t i = unfinished_[at];
    Entry entry = entries_[i];
    Entry list = -Entry{is_list(entry)};
    const auto* words = reinterpret_cast<const uint8_t*>(&nodes[node_of(entry)]);
    Entry next =
        load_raw<Entry>(words + sizeof(Entry) * branch_index(addresses[i], depth));  // unused for a list
    entries_[i] = (entry & list) | (next & ~list);
    lists[list_count] = unfinished_[left] = i;
    list_count += list & 1;
    left += !is_leaf(next & ~list);
  }
  for (size_t at = 0; at < list_count; at++) {
    uint8_t i = lists[at];
    entries_[i] = nodes[node_of(entries_[i])].list.match(addresses[i]);
  }
  left_ = left;
  depth_ += kBranchBits;
}

// A new prefix makes at most a branch for each level, and a list for itself and each that it displaces.
void PrefixTrie::make_room() {
  constexpr size_t kMostNew = (128 - kRootBits) / kBranchBits + List::kRoom + 1;
  check_room(node_count() + kMostNew, kMaxNodes, "nodes for long prefixes");
  make_room_for(node_count() + kMostNew, nodes_);
}

void PrefixTrie::apply(const Change& change) {
  const auto& [base, length] = change.prefix;
  if (length < kWideBits) return paint(&wide_[wide_index(base)], size_t{1} << (kWideBits - length), change);
  Entry& entry = root_[root_index(base)];
  if (length <= kRootBits) return paint(&entry, size_t{1} << (kRootBits - length), change);
  entry = apply_below(entry, kRootBits, change);
}

// The entry stands for `depth` bits, and the prefix is longer. Returns what the entry becomes.
PrefixTrie::Entry PrefixTrie::apply_below(Entry entry, unsigned depth, const Change& change) {
  if (is_leaf(entry)) entry = make_node(kList, entry);
  return is_list(entry) ? apply_to_list(entry, depth, change) : apply_to_branch(entry, depth, change);
}

PrefixTrie::Entry PrefixTrie::apply_to_list(Entry entry, unsigned depth, const Change& change) {
  List& list = nodes_[node_of(entry)].list;
  list.remove(change.prefix);
  if (length_of(change.leaf) < change.prefix.length)
    return list.size() > 0 ? entry : free_node(entry, list.otherwise);
  if (list.add(change.prefix, change.leaf)) return entry;

  List full = list;
  entry = make_node(kBranch, free_node(entry, full.otherwise));
  for (size_t i = 0; i < full.size(); i++) {
    Prefix prefix{{full.bases[i], 0, change.prefix.base.v6}, static_cast<uint8_t>(length_of(full.leaves[i]))};
    entry = apply_to_branch(entry, depth, {prefix, full.leaves[i]});
  }
  return apply_to_branch(entry, depth, change);
}

PrefixTrie::Entry PrefixTrie::apply_to_branch(Entry entry, unsigned depth, const Change& change) {
  size_t node = node_of(entry);
  size_t index = branch_index(change.prefix.base, depth);
  unsigned deeper = depth + kBranchBits;
  if (change.prefix.length <= deeper) {
    paint(&nodes_[node].entries[index], size_t{1} << (deeper - change.prefix.length), change);
  } else {
    Entry below = apply_below(nodes_[node].entries[index], deeper, change);  // this may move the nodes
    nodes_[node].entries[index] = below;
  }
  const auto& entries = nodes_[node].entries;
  auto inherited = [&](Entry held) { return is_leaf(held) && length_of(held) <= depth; };
  return std::all_of(entries, std::end(entries), inherited) ? free_node(entry, entries[0]) : entry;
}

// Overwrites every leaf in and below these entries, except those of longer prefixes.
void PrefixTrie::paint(Entry* first, size_t count, const Change& change) {
  for (Entry* entry = first; entry < first + count; entry++) {
    if (is_leaf(*entry)) {
      if (length_of(*entry) <= change.prefix.length) *entry = change.leaf;
    } else if (is_list(*entry)) {
      paint(&nodes_[node_of(*entry)].list.otherwise, 1, change);
    } else {
      paint(nodes_[node_of(*entry)].entries, size_t{1} << kBranchBits, change);
    }
  }
}

PrefixTrie::Entry PrefixTrie::make_node(Entry kind, Entry fill) {
  if (free_count_ == 0) {
    nodes_.emplace_back();
    free_node(nodes_.size() - 1, {});
  }
  Entry entry = kind | first_free_;
  Node& node = nodes_[node_of(entry)];
  first_free_ = node.entries[0];
  free_count_--;
  if (kind == kList) {
    node.list = {{}, {}, fill};
  } else {
    node = {};
    std::fill(node.entries, std::end(node.entries), fill);
  }
  return entry;
}

// Returns the leaf that takes its place.
PrefixTrie::Entry PrefixTrie::free_node(Entry entry, Entry leaf) {
  nodes_[node_of(entry)] = {{std::exchange(first_free_, node_of(entry))}};
  free_count_++;
  return leaf;
}

PrefixTrie::Entry PrefixTrie::covering_leaf(const Prefix& prefix) const {
  unsigned shortest = prefix.length < kWideBits ? 0 : kWideBits;
  for (uint8_t length = prefix.length; length-- > shortest;) {
    if (Value value = prefixes_.find({prefix.base.masked(length), length})) return make_leaf(length, value);
  }
  return make_leaf(0, kNone);
}

size_t PrefixTrie::List::size() const {
  return std::find(leaves, leaves + kRoom, make_leaf(0, kNone)) - leaves;
}

void PrefixTrie::List::remove(const Prefix& prefix) {
  size_t kept = 0;
  for (size_t i = 0; i < kRoom; i++) {
    if (bases[i] == prefix.base.high && length_of(leaves[i]) == prefix.length) continue;
    bases[kept] = bases[i];
    leaves[kept++] = leaves[i];
  }
  std::fill(leaves + kept, leaves + kRoom, make_leaf(0, kNone));
}

bool PrefixTrie::List::add(const Prefix& prefix, Entry leaf) {
  size_t at = size();
  if (at == kRoom || prefix.length > kLongest) return false;
  for (; at > 0 && length_of(leaves[at - 1]) > prefix.length; at--) {
    bases[at] = bases[at - 1];
    leaves[at] = leaves[at - 1];
  }
  bases[at] = prefix.base.high;
  leaves[at] = leaf;
  return true;
}

}  // namespace passgate
