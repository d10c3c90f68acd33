// A packet as its host sent it, seen through Passport's shim or tunnel. It is the same at every hop.
#pragma once

#include "core/fpac/option.hh"
#include "core/fpac/pattern.hh"
#include "core/net/icmp.hh"
#include "core/net/tcp.hh"
#include "core/passport/shim.hh"

namespace passgate::fpac {

class HostPacket {
 public:
  HostPacket(const IpPacket& outer, uint8_t shim_protocol)
      : ip_(outer), protocol_(outer.protocol()), payload_(outer.payload()) {
    passport::Stamped packet{outer, {}};
    if (protocol_ != shim_protocol || !passport::parse_shim(packet)) return;
    if (packet.tunnelled()) {
      ip_ = packet.inner;
      protocol_ = ip_.protocol();
      payload_ = ip_.payload();
    } else {
      protocol_ = packet.shim().next_protocol();
      payload_ = packet.shim().end();
    }
  }

  Ends ends() const { return Ends::of(ip_.header, ip_.v6); }

  // Without code, shim and outer header.
  uint32_t length(const IpPacket& outer, const Code& outer_code) const {
    Code code = ip_.header == outer.header ? outer_code : find_code(ip_);
    return ip_.header_length - (code ? overhead_of(code, ip_) : 0) + (ip_.end() - payload_);
  }

  // The bytes that no router changes: both addresses, the protocol, and any payload that is safe from repair.
  uint32_t fixed_length() const {
    size_t size = ip_.end() - payload_;
    bool repairable = protocol_ == protocol::kTcp ? tcp::is_syn(payload_, size)
                                                  : IcmpError::matches(protocol_, payload_, size, ip_.v6);
    return addresses_size() + 1 + (repairable ? 0 : size);
  }
  uint8_t fixed_byte(size_t at) const {
    if (at < addresses_size()) return ip_.header[(ip_.v6 ? ipv6::kSource : ipv4::kSource) + at];
    return at == addresses_size() ? protocol_ : payload_[at - addresses_size() - 1];
  }

 private:
  size_t addresses_size() const { return ip_.v6 ? 32 : 8; }

  IpPacket ip_;
  uint8_t protocol_;
  const uint8_t* payload_;
};

}  // namespace passgate::fpac
