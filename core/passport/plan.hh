// Which ASes get a MAC on the way to a destination, and in which mode.
#pragma once

#include "core/fpac/option.hh"
#include "core/passport/view.hh"
#include "core/prefetch.hh"

namespace passgate::passport {

// The most that stamping adds to a frame.
inline constexpr size_t kMaxOverhead =
    ipv6::kHeaderSize + fpac::kMaxOverhead + Shim::size(Shim::kSequence, Shim::kMaxSlots);

struct Plan {
  // An AS that gets a MAC.
  struct Hop {
    const Block* key;
    Asn previous;     // the AS from which the packet reaches it; for slots only
    unsigned parity;  // of its value in the key
  };

  Hop destination;
  const Address* endpoint;  // its tunnel endpoint, if the packet's own destination is legacy; or null
  bool hand_back;           // the endpoint lies behind another neighbour
  uint8_t flags;            // of the shim, for a whole packet
  unsigned slot_count;
  Hop slots[Shim::kMaxSlots];

  // Plans for a destination with this route. False if no AS on the way could verify a stamp.
  // This starts fetching the keys.
  bool make(const View& view, const Route& route, bool v6);

  bool tunnelled() const { return flags & Shim::kTunnel; }
  void use_tunnel() { flags |= Shim::kTunnel; }
  // Without a copy of any FPAC code.
  size_t overhead(bool v6) const {
    return Shim::size(flags, slot_count) + (tunnelled() ? fixed_header_size(v6) : 0);
  }

 private:
  // False if there is no key to stamp with for that peer.
  static bool reach(const Tables& tables, PeerId peer, Asn previous, Hop& hop) {
    if (!tables.keys.has_key(peer, stamp_place(tables.parity))) return false;
    hop = {&tables.keys.stamp_key(peer, tables.parity), previous, tables.keys.parity(peer)};
    prefetch_line(hop.key);
    return true;
  }

  // Ends the plan at the last AS that can take a tunnel. Returns the route to its endpoint, or null.
  const Route* end_at_tunnel(const View& view, const Route& route, bool v6);
};

inline bool Plan::make(const View& view, const Route& route, bool v6) {
  if (view.ours(route)) return false;
  const Tables& tables = view.tables;
  flags = Shim::kVersion | (tables.parity ? Shim::kParity : 0) |
          (view.settings.sequence ? Shim::kSequence : 0) |
          (view.settings.full_payload ? Shim::kFullPayload : 0);
  endpoint = nullptr;
  hand_back = false;
  bool direct = reach(tables, tables.keys.find(route.origin), kNoAs, destination);
  const Route* travelled = direct ? &route : end_at_tunnel(view, route, v6);
  if (!travelled) return false;

  unsigned count = 0;
  Asn previous = view.settings.as;
  for (Asn as : travelled->transit) {
    count += reach(tables, tables.keys.find(as), std::exchange(previous, as), slots[count]);
    if (count == Shim::kMaxSlots) break;
  }
  slot_count = count;
  return true;
}

}  // namespace passgate::passport
