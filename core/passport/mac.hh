// What a Passport MAC covers, and how it sits in its field. Stamper and verifier both read the stamped
// packet. docs/wire-format.md has the layout of the input, which is put together here in 64-bit words.
#pragma once

#include "core/crypto/cmac.hh"
#include "core/passport/route.hh"
#include "core/passport/shim.hh"

namespace passgate::passport {

// A destination MAC or a slot. Its top bit is the verifier's parity.
struct MacField {
  uint8_t* bytes;
  size_t size;  // 4 or 8

  unsigned parity() const { return bytes[0] >> 7; }
  void erase() const { write(Block{}, 0); }

  void write(const Block& tag, unsigned parity) const {
    uint64_t value = (load64(tag.data()) & ~kParityBit) | uint64_t{parity} << 63;
    if (size == 8) {
      store64(bytes, value);
    } else {
      store32(bytes, value >> 32);
    }
  }

  // One comparison of whole words, so its time tells nothing.
  bool matches(const Block& tag) const {
    if (size == 8)
      return ((load_raw<uint64_t>(bytes) ^ load_raw<uint64_t>(tag.data())) & htobe64(~kParityBit)) == 0;
    return ((load_raw<uint32_t>(bytes) ^ load_raw<uint32_t>(tag.data())) & htobe32(~kParityBit >> 32)) == 0;
  }

  static constexpr uint64_t kParityBit = uint64_t{1} << 63;
};

inline MacField destination_field(Shim shim) { return {shim.destination_mac(), Shim::kDestinationMacSize}; }
inline MacField slot_field(Shim shim, size_t number) { return {shim.slot(number), shim.slot_size()}; }

// The fields of a packet that all its MACs cover. Each `write` sets up all of a job but its key.
class MacInput {
 public:
  static constexpr uint64_t kTransitRole = 0x00, kDestinationRole = 0x02;

  explicit MacInput(const Stamped& packet) {
    Shim shim = packet.shim();
    bool v6 = packet.outer.v6;
    uint64_t protocol = shim.next_protocol();
    uint64_t length = packet.outer.length - shim.size();  // before stamping
    uint64_t header_length = packet.outer.header_length;
    uint64_t inner = 0;  // the fields of an inner header, as they lie in their word
    payload_ = shim.end();
    inner_destination_ = nullptr;
    if (packet.tunnelled()) {
      const IpPacket ip = packet.inner;
      protocol = ip.protocol();
      length = ip.length;
      header_length = ip.header_length;
      payload_ = ip.payload();
      if (v6) {
        inner_destination_ = ip.header + ipv6::kDestination;
      } else {
        inner = uint64_t{load32(ip.header + ipv4::kDestination)} << 32 | load32(ip.header + ipv4::kId);
      }
      if (const uint8_t* fragment = ip.fragment_header()) {
        protocol = fragment[0];
        inner = load64(fragment) << 16 >> 16;
        payload_ = fragment + ipv6::kFragmentHeaderSize;
      }
    }
    payload_length_ = packet.outer.end() - payload_;
    full_payload_ = shim.has(Shim::kFullPayload);

    uint64_t flags = shim.flags() & ~Shim::kDemoted;
    head_ = flags << 56 | uint64_t{shim.slot_count()} << 48 | protocol << 40 |
            uint64_t{v6 ? 0x60U : 0x40U} << 32 | shim.nonce();
    sequence_ = shim.sequence();
    v6_ = v6;
    addresses_ = packet.outer.header + (v6 ? ipv6::kSource : ipv4::kSource);
    if (v6) {
      rest_[0] = payload_start();
      rest_[1] = htobe64((length - ipv6::kHeaderSize) << 48 | inner);
      rest_[2] = 0;
    } else {
      rest_[0] = htobe64(length << 48 | uint64_t{load32(packet.outer.header + ipv4::kId)} << 16 |
                         header_length << 8);
      rest_[1] = payload_start();
      rest_[2] = htobe64(inner);
    }
  }

  void write_for_destination(unsigned verifier_parity, CmacJob& job) const {
    write(kDestinationRole | verifier_parity, kNoAs, job);
    job.tail = payload_;
    job.tail_length = full_payload_ ? payload_length_ : 0;
  }

  void write_for_transit(unsigned verifier_parity, Asn previous, CmacJob& job) const {
    write(kTransitRole | verifier_parity, previous, job);
    job.tail_length = 0;
  }

 private:
  // Its first 8 bytes, filled up with zeros.
  uint64_t payload_start() const {
    if (payload_length_ >= 8) return load_raw<uint64_t>(payload_);
    uint64_t word = 0;
    for (uint32_t i = 0; i < payload_length_; i++) word |= uint64_t{payload_[i]} << (56 - 8 * i);
    return htobe64(word);
  }

  void write(uint64_t role, Asn previous, CmacJob& job) const {
    uint8_t* to = job.message;
    store64(to, head_ | role << 32);
    store64(to + 8, uint64_t{sequence_} << 32 | previous);
    if (v6_) {
      std::memcpy(to + 16, addresses_, 32);
      store_raw(to + 48, rest_[0]);
      store_raw(to + 56, rest_[1]);
      if (inner_destination_) std::memcpy(to + 64, inner_destination_, 16);
      job.blocks = inner_destination_ ? 5 : 4;
    } else {
      std::memcpy(to + 16, addresses_, 8);
      store_raw(to + 24, rest_[0]);
      store_raw(to + 32, rest_[1]);
      store_raw(to + 40, rest_[2]);
      job.blocks = 3;
    }
  }

  uint64_t head_;     // the first word, without the role
  uint64_t rest_[3];  // the words after the addresses, in wire order
  const uint8_t* addresses_;
  const uint8_t* inner_destination_;  // in IPv6 only
  const uint8_t* payload_;
  uint32_t payload_length_;
  uint32_t sequence_;
  bool v6_;
  bool full_payload_;
};

}  // namespace passgate::passport
