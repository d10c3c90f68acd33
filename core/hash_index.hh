// From keys of 32 or 64 bits to 32-bit values, several for a key if need be.
//
// An entry takes about 11 or 17 bytes, where std::unordered_map takes 60. The table is cut into shards that
// grow one at a time, so no insertion stops for long, and there are few enough for the whole to be freed
// quickly.
#pragma once

#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "core/crypto/ciphers.hh"
#include "core/net/bytes.hh"

namespace passgate {

// Keys come from other people's routes, so the hash is secret.
inline uint64_t mix_secretly(uint64_t word) {
  static const uint64_t secret = load_raw<uint64_t>(random_block().data());
  word = (word ^ word >> 32 ^ secret) * 0xD6E8FEB86659FD93;
  word = (word ^ word >> 32) * (secret | 1);
  return (word ^ word >> 32) * 0xD6E8FEB86659FD93;
}

template <typename Key>
class BasicHashIndex {
 public:
  static constexpr uint32_t kNone = 0;

  // The first value under the key that `wanted` accepts, or kNone.
  template <typename Wanted>
  uint32_t find(Key key, Wanted wanted) const {
    const Shard& shard = shards_[shard_of(key)];
    return shard.slots[shard.locate(key, wanted)].value;
  }

  // If it throws, nothing has changed.
  void add(Key key, uint32_t value) {
    Shard& shard = shards_[shard_of(key)];
    shard.make_room(1);
    shard.place({key, value});
    shard.size++;
    size_++;
  }

  // After this, adding these keys takes no memory.
  void make_room(const std::vector<Key>& keys) {
    std::array<size_t, 1 << kShardBits> coming{};
    for (Key key : keys) coming[shard_of(key)]++;
    for (size_t i = 0; i < coming.size(); i++) shards_[i].make_room(coming[i]);
  }

  // The pair must be there.
  void remove(Key key, uint32_t value) {
    Shard& shard = shards_[shard_of(key)];
    size_t slot = shard.locate(key, [=](uint32_t held) { return held == value; });
    shard.slots[slot] = {};
    // An empty slot ends a search, so the entries behind it have to find their places again.
    while (shard.slots[slot = shard.after(slot)].value != kNone)
      shard.place(std::exchange(shard.slots[slot], {}));
    shard.size--;
    size_--;
  }

  size_t size() const { return size_; }

 private:
  struct __attribute__((packed, aligned(4))) Entry {
    Key key;
    uint32_t value;
  };

  struct Shard {
    std::vector<Entry> slots = std::vector<Entry>(8);  // at most four fifths full
    size_t size = 0;

    size_t after(size_t slot) const { return slot + 1 == slots.size() ? 0 : slot + 1; }
    // The slot of the first wanted entry, or the empty one behind the key's.
    template <typename Wanted>
    size_t locate(Key key, Wanted wanted) const {
      size_t slot = (mix_secretly(key) << kShardBits >> 32) * slots.size() >> 32;
      while (slots[slot].value != kNone && !(slots[slot].key == key && wanted(slots[slot].value)))
        slot = after(slot);
      return slot;
    }
    void make_room(size_t more) {
      size_t wanted = slots.size();
      while (5 * (size + more) > 4 * wanted) wanted = wanted * 4 / 3;
      if (wanted == slots.size()) return;
      for (const Entry& held : std::exchange(slots, std::vector<Entry>(wanted))) {
        if (held.value != kNone) place(held);
      }
    }

    void place(Entry entry) {
      slots[locate(entry.key, [](uint32_t) { return false; })] = entry;
    }
  };

  static constexpr unsigned kShardBits = 8;
  static size_t shard_of(Key key) { return mix_secretly(key) >> (64 - kShardBits); }

  std::array<Shard, 1 << kShardBits> shards_;
  size_t size_ = 0;
};

using HashIndex = BasicHashIndex<uint64_t>;

}  // namespace passgate
