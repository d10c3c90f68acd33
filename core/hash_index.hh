// From 64-bit keys to 32-bit values, several for a key if need be.
//
// The number of buckets is fixed, so no insertion stops to rehash the rest, and an entry takes about 14 bytes
// where std::unordered_map takes 60. A full Internet table has some 20 in a bucket.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include "core/crypto/ciphers.hh"
#include "core/net/bytes.hh"

namespace passgate {

// Keys come from other people's routes, so the hash is secret.
inline uint64_t mix_secretly(uint64_t word) {
  static const uint64_t factor = load_raw<uint64_t>(random_block().data()) | 1;
  word *= factor;
  return (word ^ word >> 32) * 0x9E3779B97F4A7C15;
}

class HashIndex {
 public:
  static constexpr uint32_t kNone = 0;

  // The first value under the key that `wanted` accepts, or kNone.
  template <typename Wanted>
  uint32_t find(uint64_t key, Wanted wanted) const {
    for (const Entry& entry : buckets_[home(key)]) {
      if (entry.key == key && wanted(entry.value)) return entry.value;
    }
    return kNone;
  }

  void add(uint64_t key, uint32_t value) {
    std::vector<Entry>& bucket = buckets_[home(key)];
    if (bucket.size() == bucket.capacity()) bucket.reserve(bucket.size() + bucket.size() / 8 + 4);
    bucket.push_back({key, value});
    size_++;
  }

  // The pair must be there.
  void remove(uint64_t key, uint32_t value) {
    std::vector<Entry>& bucket = buckets_[home(key)];
    auto same = [=](const Entry& entry) { return entry.key == key && entry.value == value; };
    *std::find_if(bucket.begin(), bucket.end(), same) = bucket.back();
    bucket.pop_back();
    size_--;
  }

  size_t size() const { return size_; }

 private:
  struct __attribute__((packed, aligned(4))) Entry {
    uint64_t key;
    uint32_t value;
  };
  static constexpr unsigned kBucketBits = 16;

  static size_t home(uint64_t key) { return mix_secretly(key) >> (64 - kBucketBits); }

  std::vector<std::vector<Entry>> buckets_{size_t{1} << kBucketBits};
  size_t size_ = 0;
};

}  // namespace passgate
