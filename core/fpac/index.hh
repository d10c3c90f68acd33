// Finds a packet's first match in a list of reservations, without walking the list.
#pragma once

#include <vector>

#include "core/fpac/reservation.hh"

namespace passgate::fpac {

// A hash table over a number and as many leading bits of both addresses as every listed prefix fixes. All
// of a packet's matches are then in one bucket, in the order of the list.
class Index {
 public:
  enum class Numbers : uint8_t { ignored, hashed };

  // Lists those of `all` that are `wanted`. They must stay where they are.
  Index(const std::vector<Reservation>& all, bool (*wanted)(const Declaration&), Numbers numbers);

  // The head of the packet's bucket, or null. If it matches it is the first match, and it nearly always does.
  // `number` is zero where numbers are ignored.
  const Reservation* guess(uint16_t number, const Ends& ends) const {
    return at(buckets_[bucket_of(number, ends.v6, ends.word(0), ends.v6 ? ends.word(2) : 0)]);
  }

  // Null if no match is `acceptable`.
  template <typename Acceptable>
  const Reservation* find(uint16_t number, const Ends& ends, Acceptable acceptable) const {
    const Reservation* found = guess(number, ends);
    while (found && !(found->matches(ends) && acceptable(*found))) found = at(next_[found - all_]);
    return found;
  }
  const Reservation* find(const Ends& ends) const {
    return find(0, ends, [](const Reservation&) { return true; });
  }

 private:
  using Place =
      uint16_t;  // in `all_`, counted from 1; a fourth of a pointer, so that the buckets stay cached

  const Reservation* at(Place place) const { return place ? all_ + (place - 1) : nullptr; }

  // Words 0 and 2 of a pattern hold both IPv4 addresses, or the first halves of both IPv6 ones.
  size_t bucket_of(uint16_t number, bool v6, uint64_t word0, uint64_t word2) const {
    constexpr uint64_t kOdd = 0x9E3779B97F4A7C15;
    uint64_t mixed = (word0 & masks_[v6][0]) * kOdd;
    mixed ^= mixed >> 32 ^ (word2 & masks_[v6][1]) ^ number;
    return mixed * kOdd >> shift_;
  }

  const Reservation* all_;
  uint64_t masks_[2][2] = {{~uint64_t{0}, ~uint64_t{0}}, {~uint64_t{0}, ~uint64_t{0}}};  // by family
  unsigned shift_;
  std::vector<Place> buckets_;
  std::vector<Place> next_;  // in the same bucket, for each of `all_`
};

}  // namespace passgate::fpac
