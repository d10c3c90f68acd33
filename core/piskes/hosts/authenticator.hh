// The authenticator of a datagram between hosts, and what both directions of a middlebox share.
// docs/piskes-hosts-format.md is the specification.
#pragma once

#include <optional>

#include "core/crypto/cmac.hh"
#include "core/piskes/freshness.hh"
#include "core/piskes/hosts/transport.hh"
#include "core/piskes/state.hh"

namespace passgate::piskes {

inline uint64_t load48(const uint8_t* at) { return uint64_t{load16(at)} << 32 | load32(at + 2); }
inline void store48(uint8_t* at, uint64_t value) {
  store16(at, value >> 32);
  store32(at + 2, value);
}

// A view of the start of a carrier's payload.
struct Authenticator {
  static constexpr uint32_t kMagic = 0xD7504B01;
  static constexpr size_t kMac = 4, kFlags = 20, kProtocol = 21, kTime = 22, kAs = 28, kNonce = 32,
                          kSize = 36;
  static constexpr size_t kOverhead = udp::kSize + kSize;

  static constexpr uint8_t kOwn = 0x01;         // the sender's AS issues the key, not the receiver's
  static constexpr uint8_t kTranslated = 0x02;  // a NAT may change the source port

  uint8_t* bytes;

  static bool is_in(const Transport& carrier) {
    return carrier.protocol == protocol::kUdp && carrier.length >= kOverhead &&
           load32(carrier.data + udp::kSize) == kMagic;
  }
  static Authenticator of(const Transport& carrier) { return {carrier.data + udp::kSize}; }

  uint8_t flags() const { return bytes[kFlags]; }
  uint8_t protocol() const { return bytes[kProtocol]; }
  uint64_t milliseconds() const { return load48(bytes + kTime); }
  Asn as() const { return load32(bytes + kAs); }
};

// One end of a host-host key.
struct End {
  Asn as;
  Address host;
};

// A view that derives hosts' keys, and can ask for the first-level keys which it lacks.
class HostView : public View {
 public:
  HostView(State& state, size_t thread)
      : View(state, thread), wanted_(state.wanted), lanes_(KeyLanes::of(state.kernel)) {}

  // The keys of kHosts and of kScmp that are in use at a Unix second.
  std::optional<HostHostKey> host_key(const End& issuer, const End& subject, uint64_t second) const;
  std::optional<AsHostKey> error_key(Asn issuer, const End& subject, uint64_t second) const;

  void want(Asn issuer, Protocol protocol) const {
    if (issuer != as) wanted_.add(protocol, issuer);
  }

 private:
  // These work on the first lane of `key`. Even so they are far cheaper than setting OpenSSL up for each key.
  bool start(KeyLanes::Blocks& key, Asn issuer, Asn subject, Protocol protocol, uint64_t second) const;
  void descend(KeyLanes::Blocks& key, input::Type type, const Address& host) const;

  Wanted& wanted_;
  const KeyLanes& lanes_;
};

// For one thread at a time.
inline Freshness::Answer check_once(Freshness& seen, const Block& mac, uint64_t milliseconds, uint64_t now) {
  Freshness::Message message{mac, milliseconds, now, {}};
  seen.check(&message, 1, 0);
  return message.answer;
}

// The CMAC of at least a block of bytes.
inline Block mac_of(Cmac& cmac, const Block& key, const uint8_t* from, const uint8_t* end) {
  CmacJob job{};
  std::memcpy(job.message, from, kBlockSize);
  job.blocks = 1;
  job.key = &key;
  job.tail = from + kBlockSize;
  job.tail_length = end - job.tail;
  cmac.run(job);
  return job.tag;
}

inline bool same_mac(const Block& expected, const uint8_t* found) {
  return ((load64(expected.data()) ^ load64(found)) | (load64(expected.data() + 8) ^ load64(found + 8))) == 0;
}

inline std::optional<Address> first_of_family(const std::vector<Address>& addresses, bool v6) {
  for (const Address& address : addresses) {
    if (address.v6 == v6) return address;
  }
  return std::nullopt;
}

}  // namespace passgate::piskes
