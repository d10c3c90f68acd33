// The key hierarchy, bit for bit that of SCION's DRKey. Each level is a type of its own, so that no key can
// stand in for another.
//
//   secret value --subject AS--> AS-AS --subject's host--> AS-host
//                                      --issuer's host---> host-AS --subject's host--> host-host
//
// The issuer is the AS whose secret value it is, and the subject is the other one. These functions make one
// key at a time, with OpenSSL. core/crypto/key_lanes.hh takes the same steps for a batch.
#pragma once

#include <string_view>

#include "core/crypto/block.hh"
#include "core/net/address.hh"

namespace passgate::piskes {

// An AS number of today's Internet is itself. SCION's have their isolation domain in the top 16 bits.
using AsId = uint64_t;
using Protocol = uint16_t;

// Protocols without a secret value of their own have generic keys, under this one's.
inline constexpr Protocol kGeneric = 0;
inline constexpr Protocol kScmp = 1;  // SCION's control messages, and our ICMP errors
inline constexpr Protocol kHosts = 65001;
inline constexpr Protocol kDns = 65053;

// In Unix seconds, without the end.
struct Epoch {
  uint32_t begin;
  uint32_t end;

  uint32_t length() const { return end - begin; }
};

template <typename Level>
struct Key {
  Block bytes;
};

using SecretValue = Key<struct SecretValueLevel>;
using AsAsKey = Key<struct AsAsLevel>;
using AsHostKey = Key<struct AsHostLevel>;
using HostAsKey = Key<struct HostAsLevel>;
using HostHostKey = Key<struct HostHostLevel>;

// ::ffff:192.0.2.1 has the keys of 192.0.2.1.
inline bool is_mapped(const Address& host) { return host.high == 0 && host.low >> 32 == 0xFFFF; }
inline Address unmapped(const Address& host) {
  return is_mapped(host) ? Address{host.low << 32, 0, false} : host;
}

SecretValue derive_secret_value(std::string_view master_secret, Protocol protocol, Epoch epoch);
AsAsKey derive_as_as(const SecretValue& secret, AsId subject);

// Under the AS-AS key of the protocol's own secret value.
AsHostKey derive_as_host(const AsAsKey& key, const Address& subject_host);
HostAsKey derive_host_as(const AsAsKey& key, const Address& issuer_host);

// Under the AS-AS key of kGeneric.
AsHostKey derive_generic_as_host(const AsAsKey& key, Protocol protocol, const Address& subject_host);
HostAsKey derive_generic_host_as(const AsAsKey& key, Protocol protocol, const Address& issuer_host);

HostHostKey derive_host_host(const HostAsKey& key, const Address& subject_host);

// The inputs of the pseudorandom function, which is a CBC-MAC over whole blocks.
namespace input {

enum Type : uint8_t { kAsAs, kAsHost, kHostAs, kHostHost };

inline constexpr uint8_t address_type(bool v6) { return v6 ? 3 : 0; }
inline constexpr size_t host_blocks(bool v6) { return v6 ? 2 : 1; }

inline void write_as(AsId subject, Block& block) {
  block = {kAsAs};
  store64(block.data() + 1, subject);
}

// For a protocol with its own secret value. An IPv4 address needs only the first block.
inline void write_host(Type type, const uint8_t* address, bool v6, Block& first, Block& second) {
  constexpr size_t kBefore = 2;
  first = {type, address_type(v6)};
  std::memcpy(first.data() + kBefore, address, v6 ? kBlockSize - kBefore : 4);
  if (!v6) return;
  second = {};
  std::memcpy(second.data(), address + kBlockSize - kBefore, kBefore);
}
inline void write_host(Type type, const Address& host, Block& first, Block& second) {
  Block address;
  host.store(address.data());
  write_host(type, address.data(), host.v6, first, second);
}

}  // namespace input
}  // namespace passgate::piskes
