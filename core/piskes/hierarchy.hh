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

// These read whole blocks, which is quicker than picking out the bytes. So a field must have
// this many readable bytes before and after it, as it has in a packet.
inline constexpr size_t kMargin = kBlockSize;

// Puts the field at `kAt`, and the types at the start. All other bytes are zero.
template <size_t kAt, size_t kSize>
void write_field(uint8_t type, uint8_t subtype, const uint8_t* field, Block& block) {
  using Bytes = uint8_t __attribute__((vector_size(kBlockSize)));
  constexpr Bytes kPlaces = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  auto inside = Bytes(kPlaces - uint8_t{kAt} < uint8_t{kSize});
  store_raw(block.data(), (load_raw<Bytes>(field - kAt) & inside) | Bytes{type, subtype});
}

// For a big-endian number of `kSize` bytes.
template <size_t kSize>
void write_as(const uint8_t* subject, Block& block) {
  write_field<1 + sizeof(AsId) - kSize, kSize>(kAsAs, 0, subject, block);
}
inline void write_as(AsId subject, Block& block) {
  uint8_t room[kMargin + sizeof subject + kMargin]{};
  store64(room + kMargin, subject);
  write_as<sizeof subject>(room + kMargin, block);
}

// For a protocol with its own secret value. An IPv4 address needs only the first block.
inline void write_host(Type type, const uint8_t* address, bool v6, Block& first, Block& second) {
  constexpr size_t kBefore = 2, kFitting = kBlockSize - kBefore;
  if (!v6) return write_field<kBefore, 4>(type, address_type(v6), address, first);
  write_field<kBefore, kFitting>(type, address_type(v6), address, first);
  write_field<0, kBefore>(0, 0, address + kFitting, second);
}
inline void write_host(Type type, const Address& host, Block& first, Block& second) {
  uint8_t room[kMargin + kBlockSize + kMargin]{};
  host.store(room + kMargin);
  write_host(type, room + kMargin, host.v6, first, second);
}

}  // namespace input
}  // namespace passgate::piskes
