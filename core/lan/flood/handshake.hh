// All that counter-flooding knows of the link layer's frames, which docs/cll-format.md describes.
#pragma once

#include <algorithm>
#include <array>

#include "core/frame.hh"
#include "core/net/bytes.hh"

namespace passgate::flood {

// A mark is the four bytes that tell frames apart: the EtherType, the version and the kind.
constexpr uint32_t link_layer_mark(uint8_t kind) { return 0x88B50100U | kind; }
inline uint32_t mark_of(const Frame& frame) { return load32(frame.data + 12); }

// What stays the same when a handshake is sent again.
class HandshakeName {
 public:
  static constexpr size_t kSoughtAt = 18, kNonceAt = 30, kEnd = 46;

  explicit HandshakeName(const Frame& frame)
      : mark_(mark_of(frame)), sought_(load32(frame.data + kSoughtAt)) {
    std::copy_n(frame.data, destination_.size(), destination_.begin());
    std::copy_n(frame.data + kNonceAt, nonce_.size(), nonce_.begin());
  }

  // Whether both are requests, or both replies, for the same peer.
  bool rivals(const HandshakeName& other) const {
    return mark_ == other.mark_ && destination_ == other.destination_ && sought_ == other.sought_;
  }
  bool operator==(const HandshakeName& other) const { return rivals(other) && nonce_ == other.nonce_; }

 private:
  uint32_t mark_;
  uint32_t sought_;
  std::array<uint8_t, 6> destination_{};
  std::array<uint8_t, kEnd - kNonceAt> nonce_{};
};

// A request or a reply. The link layer refuses a shorter frame before it checks anything.
inline bool is_handshake(const Frame& frame) {
  return frame.length >= HandshakeName::kEnd &&
         (mark_of(frame) == link_layer_mark(1) || mark_of(frame) == link_layer_mark(2));
}

}  // namespace passgate::flood
