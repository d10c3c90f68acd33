// Which ASes get a MAC on the way to a destination, and in which mode.
#pragma once

#include "core/fpac/option.hh"
#include "core/passport/view.hh"

namespace passgate::passport {

// The most that stamping adds to a frame.
inline constexpr size_t kMaxOverhead =
    ipv6::kHeaderSize + fpac::kMaxOverhead + Shim::size(Shim::kSequence, Shim::kMaxSlots);

struct Plan {
  struct Hop {
    PeerId peer;
    Asn previous;
  };

  PeerId destination;       // gets the destination MAC
  const Address* endpoint;  // its tunnel endpoint, if the packet's own destination is legacy; or null
  bool hand_back;           // the endpoint lies behind another neighbour
  uint8_t flags;            // of the shim, for a whole packet
  uint8_t slot_count;
  Hop slots[Shim::kMaxSlots];

  // Plans for a destination with this route. False if no AS on the way could verify a stamp.
  bool make(const View& view, const Route& route, bool v6);

  bool tunnelled() const { return flags & Shim::kTunnel; }
  void use_tunnel() { flags |= Shim::kTunnel; }
  // Without a copy of any FPAC code.
  size_t overhead(bool v6) const {
    return Shim::size(flags, slot_count) + (tunnelled() ? fixed_header_size(v6) : 0);
  }
};

}  // namespace passgate::passport
