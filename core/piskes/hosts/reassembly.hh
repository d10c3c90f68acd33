// Putting fragments together, in bounded memory, and cutting the result up again. Only a whole packet can be
// authenticated in a way that a NAT and an ordinary UDP socket both understand.
#pragma once

#include <list>
#include <map>
#include <vector>

#include "core/net/ip.hh"
#include "core/time.hh"

namespace passgate::piskes {

// An IPv6 Fragment header behind other extension headers does not count: such a packet is opaque here.
inline bool is_piece(const IpPacket& ip) {
  return ip.v6 ? ip.protocol() == protocol::kFragment : ip.is_v4_fragment();
}

// A packet in memory of its own, such as one that came in fragments. It may be moved, but not copied.
struct Whole {
  static constexpr size_t kHeadroom = 64;

  std::vector<uint8_t> bytes;
  Frame frame{};  // in `bytes`, after the headroom
  IpPacket ip{};
  uint32_t id = 0;
  uint32_t largest_piece = 0;

  static Whole copy_of(const Frame& frame, const IpPacket& ip);

  // Pieces as large as those that came keep the sender's idea of the path's MTU.
  uint32_t limit(uint32_t mtu) const { return std::min(mtu, std::max(largest_piece, ip.v6 ? 1280U : 576U)); }

  // Appends the packet to `made`, in fragments of at most `limit` bytes if it is longer. IPv6 ones get `id`.
  // Returns false if its headers leave no room for data.
  bool emit(uint32_t limit, size_t cause, std::vector<NewFrame>& made);
};

class Reassembly {
 public:
  static constexpr size_t kMaxPackets = 256;
  static constexpr size_t kMaxPieces = 128;
  static constexpr uint64_t kLifetime = 2 * kSecond;

  // Returns `sound` once `whole` is filled in, else `host_fragment_held` or `host_bad_fragment`.
  Reason add(const Frame& frame, const IpPacket& ip, Whole& whole);

 private:
  struct Piece;
  struct Partial {
    using Name = std::tuple<Address, Address, uint32_t, uint8_t>;

    Name name;
    uint64_t since;
    std::map<size_t, std::vector<uint8_t>> data{};  // by offset
    std::vector<uint8_t> headers{};                 // of the first piece, from the frame's start
    size_t link_length = 0;
    uint8_t protocol = 0;
    size_t held = 0;
    size_t total = 0;  // once the last piece has come
    uint32_t largest_piece = 0;

    bool fits(const Piece& piece) const;
    bool join(Whole& whole) const;
  };

  std::list<Partial> partials_;  // oldest first
};

}  // namespace passgate::piskes
