#include "core/fpac/option.hh"

#include <algorithm>
#include <utility>

#include "core/net/options.hh"

namespace passgate::fpac {
namespace {

constexpr size_t kMaxIpv4Header = 60;
constexpr size_t kMaxIpv6Header = ipv6::kHeaderSize + 2048;

bool needs_header(const IpPacket& ip) { return ip.v6 && ip.header_length == ipv6::kHeaderSize; }

// A code behind such an option would be read as a part of it.
bool last_option_overruns(const IpPacket& ipv6) {
  uint8_t* rest = ipv6.header + kHopByHopStart;
  for_each_ipv6_option(rest, ipv6.payload(), [&](uint8_t* option, size_t size) { rest = option + size; });
  return std::any_of(rest, ipv6.payload(), [](uint8_t byte) { return byte != 0; });  // other than Pad1
}

void set_header_length(IpPacket& ip, size_t length) {
  ip.header_length = length;
  if (!ip.v6) {
    ip.header[0] = 0x40 | length / 4;
  } else if (length > ipv6::kHeaderSize) {
    ip.header[ipv6::kHeaderSize + 1] = (length - ipv6::kHeaderSize) / 8 - 1;
  }
}

// Makes the gap, which is in the packet's length already, a part of its header that holds a code.
Code fill_gap(IpPacket& ip, uint8_t* gap, size_t size) {
  Code code{gap, size};
  size_t added = size;
  if (needs_header(ip)) {
    gap[0] = std::exchange(ip.protocol(), protocol::kHopByHop);
    code.bytes += 2;
    std::memcpy(code.bytes + size, kPadding, sizeof kPadding);
    added += kHopByHopOverhead;
  }
  set_header_length(ip, ip.header_length + added);
  code.bytes[0] = Code::kType;
  code.bytes[1] = ip.v6 ? size - 2 : size;
  return code;
}

}  // namespace

Code search_options(const IpPacket& ip) {
  Code found{};
  auto consider = [&](uint8_t* option, size_t size) {
    if (Code code{option, size}; !found && code.is_code()) found = code;
  };
  if (ip.v6) {
    for_each_ipv6_option(ip.header + kHopByHopStart, ip.payload(), consider);
  } else {
    for_each_option(ip.header + ipv4::kHeaderSize, ip.payload(), consider);
  }
  return found;
}

size_t overhead_of_adding(const IpPacket& ip, size_t size) {
  if (needs_header(ip)) return bare_overhead(size, true);
  if (ip.v6 && last_option_overruns(ip)) return 0;
  return ip.header_length + size <= (ip.v6 ? kMaxIpv6Header : kMaxIpv4Header) ? size : 0;
}

Code add_code(Frame& frame, IpPacket& ip, size_t size) {
  size_t added = overhead_of_adding(ip, size);
  uint8_t* gap = frame.insert(ip.v6 ? ip.payload() : ip.header + ipv4::kHeaderSize, added);
  ip.header -= added;
  ip.set_length(ip.length + added);
  return fill_gap(ip, gap, size);
}

void copy_code(const Code& code, IpPacket& outer) {
  std::memcpy(fill_gap(outer, outer.payload(), code.size).bytes, code.bytes, code.size);
}

bool is_alone(const Code& code, const IpPacket& ip) {
  return code.bytes == ip.header + kHopByHopStart &&
         ip.header_length == ipv6::kHeaderSize + bare_overhead(code.size, true) &&
         std::memcmp(code.bytes + code.size, kPadding, sizeof kPadding) == 0;
}

void remove_code(Frame& frame, IpPacket& ip, const Code& code) {
  size_t removed = overhead_of(code, ip);
  const uint8_t* from = code.bytes;
  if (removed > code.size) {
    ip.header[ipv6::kProtocol] = ip.protocol();
    from = ip.header + ipv6::kHeaderSize;
  }
  frame.remove(from, removed);
  ip.header += removed;
  set_header_length(ip, ip.header_length - removed);
  ip.set_length(ip.length - removed);
  ip.update_checksum();
}

}  // namespace passgate::fpac
