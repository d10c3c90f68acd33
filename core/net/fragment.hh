// Cutting a packet, or a fragment of one, into smaller fragments.
#pragma once

#include <vector>

#include "core/net/ip.hh"

namespace passgate {

// Frames whose IP packets are at most `limit` bytes long, or none if `ip` cannot be cut that small.
// `ip` lies in `frame`. An IPv6 packet must have a Fragment header already.
std::vector<std::vector<uint8_t>> split_packet(const Frame& frame, const IpPacket& ip, size_t limit);

}  // namespace passgate
