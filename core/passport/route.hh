// What a router knows of the way to a prefix.
#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace passgate::passport {

using Asn = uint32_t;
inline constexpr Asn kNoAs = 0;

// A list of ASes. One of usual length lies inside the object, which saves the stamper a cache miss.
class AsPath {
 public:
  const Asn* begin() const { return size_ <= kInside ? inside_ : outside_.data(); }
  const Asn* end() const { return begin() + size_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }

  void push_back(Asn as) {
    if (size_ == kInside) outside_.assign(inside_, inside_ + kInside);
    if (size_ < kInside) {
      inside_[size_] = as;
    } else {
      outside_.push_back(as);
    }
    size_++;
  }

  bool operator==(const AsPath& other) const {
    return std::equal(begin(), end(), other.begin(), other.end());
  }

 private:
  static constexpr uint32_t kInside = 7;

  uint32_t size_ = 0;
  Asn inside_[kInside] = {};
  std::vector<Asn> outside_;
};

struct Route {
  Asn origin = kNoAs;  // none after an AS_SET
  bool shared = false;
  bool has_set = false;
  AsPath transit;  // nearest first, without the origin, and only up to the first AS_SET

  bool exists() const { return origin != kNoAs || has_set; }
  // The AS that a verifier holds to account for this source.
  Asn sole_origin() const { return shared ? kNoAs : origin; }
  Asn first_hop() const {
    if (!transit.empty()) return *transit.begin();
    return has_set ? kNoAs : origin;
  }

  bool operator==(const Route& other) const {
    return origin == other.origin && shared == other.shared && has_set == other.has_set &&
           transit == other.transit;
  }
};
static_assert(sizeof(Route) <= 64);

// The route of an address that belongs to `as`, and lies in no other AS on the way.
inline Route direct_route(Asn as) { return {as, false, false, {}}; }

}  // namespace passgate::passport
