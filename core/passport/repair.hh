// Hides stamping from our unmodified hosts: ICMP errors must quote what the host sent, and its TCP segments
// must leave room for the shim.
#pragma once

#include "core/passport/view.hh"

namespace passgate::passport {

// An `mtu` of zero leaves the MSS alone.
Reason repair(const View& view, uint32_t mtu, Frame& frame);

}  // namespace passgate::passport
