#include "core/piskes/hosts/authenticator.hh"

namespace passgate::piskes {

std::optional<HostHostKey> HostView::host_key(const End& issuer, const End& subject, uint64_t second) const {
  KeyLanes::Blocks key;
  if (!start(key, issuer.as, subject.as, kHosts, second)) return std::nullopt;
  descend(key, input::kHostAs, issuer.host);
  descend(key, input::kHostHost, subject.host);
  return HostHostKey{key[0]};
}

std::optional<AsHostKey> HostView::error_key(Asn issuer, const End& subject, uint64_t second) const {
  KeyLanes::Blocks key;
  if (!start(key, issuer, subject.as, kScmp, second)) return std::nullopt;
  descend(key, input::kAsHost, subject.host);
  return AsHostKey{key[0]};
}

bool HostView::start(KeyLanes::Blocks& key, Asn issuer, Asn subject, Protocol protocol,
                     uint64_t second) const {
  if (const AsAsKey* stored = keys.stored({issuer, subject, protocol}, second)) {
    key[0] = stored->bytes;
    return true;
  }
  const KeyStore::Secret* secret =
      issuer == as ? keys.choose(keys.secrets(protocol), subject, second) : nullptr;
  if (!secret) return false;
  const ExpandedKey* root = &secret->key;
  input::write_as(subject, key[0]);
  const uint64_t number = 0;
  lanes_.encrypt(&root, &number, key, 1);
  return true;
}

void HostView::descend(KeyLanes::Blocks& key, input::Type type, const Address& host) const {
  Address plain = unmapped(host);
  KeyLanes::Blocks first, second;
  input::write_host(type, plain, first[0], second[0]);
  lanes_.cbc_mac(key, first, second, plain.v6, 1);
}

}  // namespace passgate::piskes
