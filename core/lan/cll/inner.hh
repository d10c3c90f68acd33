// What an inner frame may say. Authentication tells who sent a frame; these rules keep that sender, who may
// well be hostile, from speaking for anyone else.
#pragma once

#include "core/lan/cll/certificate.hh"
#include "core/lan/cll/settings.hh"

namespace passgate::cll {

struct Identity {
  Mac mac;
  Ipv4 ipv4;
  Address ipv6;  // zero for none
  bool router;

  static Identity of(const Certificate& certificate) {
    return {certificate.mac(), certificate.ipv4(), certificate.ipv6(),
            (certificate.flags() & Certificate::kRouter) != 0};
  }

  bool owns(const Address& address) const;
};

// `sound`, or why the frame may not pass. A null `sender` leaves out the rules that ask who sent it.
Reason check_inner(const Frame& frame, const Identity* sender, const Defences& defences);

// The answer to the stack's question for `address`, which it asked from `asker`.
Bytes arp_reply(Ipv4 address, Mac owner, Ipv4 asker, Mac asker_mac);

}  // namespace passgate::cll
