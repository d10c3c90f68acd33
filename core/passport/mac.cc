#include "core/passport/mac.hh"

namespace passgate::passport {
namespace {

constexpr size_t kCoveredPayload = 8;
constexpr uint8_t kTransitRole = 0x00;
constexpr uint8_t kDestinationRole = 0x02;

struct Payload {
  const uint8_t* bytes;
  uint32_t length;
  uint8_t protocol;
  const uint8_t* fragment_header;  // of an inner IPv6 packet, or null
};

Payload find_payload(const Stamped& packet) {
  auto from = [&](const uint8_t* start, uint8_t protocol, const uint8_t* fragment_header = nullptr) {
    return Payload{start, static_cast<uint32_t>(packet.outer.end() - start), protocol, fragment_header};
  };
  if (!packet.tunnelled()) return from(packet.shim().end(), packet.shim().next_protocol());
  if (const uint8_t* header = packet.inner.fragment_header()) {
    return from(header + ipv6::kFragmentHeaderSize, header[0], header);
  }
  return from(packet.inner.payload(), packet.inner.protocol());
}

void copy_payload_start(uint8_t* to, const Payload& payload) {
  if (payload.length >= kCoveredPayload) {
    std::memcpy(to, payload.bytes, kCoveredPayload);
  } else {
    std::memset(to, 0, kCoveredPayload);
    std::memcpy(to, payload.bytes, payload.length);
  }
}

uint32_t length_before_stamping(const Stamped& packet) {
  return packet.tunnelled() ? packet.inner.length : packet.outer.length - packet.shim().size();
}

// Each of these writes the input from offset 16, and returns its length in blocks.
uint32_t write_ipv4(const Stamped& packet, const Payload& payload, uint8_t* input) {
  const uint8_t* outer = packet.outer.header;
  std::memcpy(input + 16, outer + ipv4::kSource, 8);
  store16(input + 24, length_before_stamping(packet));
  std::memcpy(input + 26, outer + ipv4::kId, 4);
  input[30] = (packet.tunnelled() ? packet.inner : packet.outer).header_length;
  input[31] = 0;
  copy_payload_start(input + 32, payload);
  if (packet.tunnelled()) {
    std::memcpy(input + 40, packet.inner.header + ipv4::kDestination, 4);
    std::memcpy(input + 44, packet.inner.header + ipv4::kId, 4);
  } else {
    std::memset(input + 40, 0, 8);
  }
  return 3;
}

uint32_t write_ipv6(const Stamped& packet, const Payload& payload, uint8_t* input) {
  std::memcpy(input + 16, packet.outer.header + ipv6::kSource, 32);
  copy_payload_start(input + 48, payload);
  store16(input + 56, length_before_stamping(packet) - ipv6::kHeaderSize);
  if (payload.fragment_header) {
    std::memcpy(input + 58, payload.fragment_header + 2, 6);
  } else {
    std::memset(input + 58, 0, 6);
  }
  if (!packet.tunnelled()) return 4;
  std::memcpy(input + 64, packet.inner.header + ipv6::kDestination, 16);
  return 5;
}

Payload prepare(const Stamped& packet, uint8_t role, Asn previous, CmacJob& job) {
  Shim shim = packet.shim();
  Payload payload = find_payload(packet);
  bool v6 = packet.outer.v6;
  uint8_t* input = job.message;
  input[0] = shim.flags() & ~Shim::kDemoted;
  input[1] = shim.slot_count();
  input[2] = payload.protocol;
  input[3] = (v6 ? 0x60 : 0x40) | role;
  store32(input + 4, shim.nonce());
  store32(input + 8, shim.sequence());
  store32(input + 12, previous);
  job.blocks = v6 ? write_ipv6(packet, payload, input) : write_ipv4(packet, payload, input);
  job.tail = payload.bytes;
  job.tail_length = 0;
  return payload;
}

}  // namespace

void prepare_destination_mac(const Stamped& packet, unsigned verifier_parity, CmacJob& job) {
  Payload payload = prepare(packet, kDestinationRole | verifier_parity, kNoAs, job);
  if (packet.shim().has(Shim::kFullPayload)) job.tail_length = payload.length;
}

void prepare_transit_mac(const Stamped& packet, unsigned verifier_parity, Asn previous, CmacJob& job) {
  prepare(packet, kTransitRole | verifier_parity, previous, job);
}

}  // namespace passgate::passport
