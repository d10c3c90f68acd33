// The fixed bits in a stretch of a packet, which are compared all at once.
#pragma once

#include "core/net/bytes.hh"

namespace passgate {

class Pattern {
 public:
  static constexpr size_t kSize = 32;

  // For the kSize bytes from an offset on. All of them are read.
  constexpr explicit Pattern(size_t first) : first_(first) {}

  // Also requires these bits, under the mask, of the big-endian number at an offset.
  template <typename Number>
  constexpr Pattern with(size_t at, Number bits, Number mask = ~Number{0}) const {
    Pattern more = *this;
    for (size_t i = 0; i < sizeof(Number); i++) {
      size_t shift = 8 * (sizeof(Number) - 1 - i);
      more.bits_[at - first_ + i] |= bits >> shift;
      more.mask_[at - first_ + i] |= mask >> shift;
    }
    return more;
  }

 private:
  friend class Match;
  alignas(kSize) uint8_t bits_[kSize]{}, mask_[kSize]{};
  size_t first_;
};

// Holds several patterns against a packet, with one branch for all.
class Match {
 public:
  // The pattern's offsets count from `base`.
  Match& add(const Pattern& pattern, const uint8_t* base) {
    Words bytes, bits, mask;
    std::memcpy(&bytes, base + pattern.first_, sizeof bytes);
    std::memcpy(&bits, pattern.bits_, sizeof bits);
    std::memcpy(&mask, pattern.mask_, sizeof mask);
    differences_ |= (bytes ^ bits) & mask;
    return *this;
  }

  bool holds() const {
    using Half = uint64_t __attribute__((vector_size(Pattern::kSize / 2)));
    Half halves[2];
    std::memcpy(halves, &differences_, sizeof halves);
    Half half = halves[0] | halves[1];
    return (half[0] | half[1]) == 0;
  }

 private:
  using Words = uint64_t __attribute__((vector_size(Pattern::kSize)));
  Words differences_{};
};

}  // namespace passgate
