// SHA-256 over a few pieces, and the views of bytes that puzzles pass round.
#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <vector>

#include "core/net/bytes.hh"

namespace passgate::puzzles {

using Digest = std::array<uint8_t, 32>;
using Buffer = std::vector<uint8_t>;

struct View {
  const uint8_t* data = nullptr;
  size_t size = 0;

  View() = default;
  View(const uint8_t* at, size_t count) : data(at), size(count) {}
  View(const Buffer& bytes) : View(bytes.data(), bytes.size()) {}
  template <size_t N>
  View(const std::array<uint8_t, N>& bytes) : View(bytes.data(), N) {}

  const uint8_t* end() const { return data + size; }
};

Digest hash(std::initializer_list<View> pieces);

// For hash tables. Senders can grind digests, so they must not know `key`.
struct DigestHash {
  uint64_t key;
  size_t operator()(const Digest& digest) const {
    return (load_raw<uint64_t>(digest.data()) * (key | 1)) >> 32;
  }
};

}  // namespace passgate::puzzles
