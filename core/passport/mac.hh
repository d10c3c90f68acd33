// What a Passport MAC covers, and how it sits in its field. Stamper and verifier both read the stamped
// packet.
#pragma once

#include "core/crypto/cmac.hh"
#include "core/passport/route_table.hh"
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
    uint64_t expected = load64(tag.data());
    uint64_t difference = size == 8 ? load64(bytes) ^ expected : (load32(bytes) ^ expected >> 32) << 32;
    return (difference & ~kParityBit) == 0;
  }

  static constexpr uint64_t kParityBit = uint64_t{1} << 63;
};

inline MacField destination_field(Shim shim) { return {shim.destination_mac(), Shim::kDestinationMacSize}; }
inline MacField slot_field(Shim shim, size_t number) { return {shim.slot(number), shim.slot_size()}; }

// Each sets up all of `job` but its key.
void prepare_destination_mac(const Stamped& packet, unsigned verifier_parity, CmacJob& job);
void prepare_transit_mac(const Stamped& packet, unsigned verifier_parity, Asn previous, CmacJob& job);

}  // namespace passgate::passport
