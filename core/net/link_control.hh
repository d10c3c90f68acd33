// Tells a link's own traffic (ARP, neighbour discovery, single-hop BGP) from what routers forward.
#pragma once

#include <vector>

#include "core/net/ip.hh"

namespace passgate {

struct Link {
  bool inbound = true;
  bool gtsm = false;
  std::vector<InterfaceAddress> addresses;
};

// Control traffic goes aside.
void sort_link_control(const Link& link, Frame& frame);

}  // namespace passgate
