// The part of verification that needs no key and no origin: is the packet sound, which MAC is ours to check,
// and what does that cover? It changes no packet.
#pragma once

#include <unordered_map>

#include "core/passport/mac.hh"
#include "core/passport/view.hh"

namespace passgate::passport {

struct ExternalPort {
  Asn neighbor = kNoAs;
  std::unordered_map<uint64_t, Asn> exchange;  // members by Ethernet address
  bool faces_customer = false;
  // The parts of our own space that may arrive here.
  PrefixSet link;
  PrefixSet customer;

  Asn previous_as(const Frame& frame) const { return exchange.empty() ? neighbor : member(frame); }
  Asn member(const Frame& frame) const;
};

enum class Shape : uint8_t { unsound, no_shim, malformed, finished, demoted_upstream, no_slot, has_mac };

// A packet on its way through the verifier. The job and the fields from `field` on are for `has_mac`.
struct Check : CmacJob {
  Frame* frame;
  IpPacket ip;
  Shape shape;
  bool at_destination;  // of a packet that claims a shim
  PeerId peer;          // the source AS, if it is upgraded; left to the verifier, as is the job's key

  MacField field;
  Asn previous;    // zero at the destination
  uint8_t flags;   // of the shim, as it came
  uint8_t parity;  // ours, as the field gives it

  Shim shim() const { return {ip.payload()}; }
  unsigned its_parity() const { return (flags & Shim::kParity) != 0; }
  unsigned place() const { return verify_place(its_parity(), parity); }
};

// Takes any frame. An unsound one is concluded.
void inspect(const View& view, const ExternalPort& port, Frame& frame, Check& check);

}  // namespace passgate::passport
