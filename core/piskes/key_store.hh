// Our secret values, and the first-level keys that cannot be derived from them: other ASes' keys for us, and
// those that come from Passport's exchange. Each is held by protocol and epoch.
#pragma once

#include <map>
#include <optional>
#include <tuple>
#include <vector>

#include "core/crypto/key_lanes.hh"
#include "core/piskes/epochs.hh"

namespace passgate::piskes {

class KeyStore {
 public:
  // For one protocol and pair. A further one pushes out the one that begins first.
  static constexpr size_t kMaxEpochs = 16;
  static constexpr size_t kMaxProtocols = 256;
  static constexpr size_t kMaxPairs = 1'000'000;  // counted once for each protocol

  struct Secret {
    Epoch epoch;
    ExpandedKey key;

    SecretValue value() const { return {key.key()}; }
  };
  using Secrets = std::vector<Secret>;  // the earliest first

  using Name = std::tuple<AsId, AsId, Protocol>;  // the issuer first, then the subject

  explicit KeyStore(AsId own) : own_(own) {}
  AsId own() const { return own_; }

  // The key in use at a Unix second. Where epochs overlap, the one that begins last counts. A stored key
  // comes before one that we can derive.
  std::optional<AsAsKey> first_level(AsId issuer, AsId subject, Protocol protocol, uint64_t second) const;

  // The same in steps, for a batch.
  bool stores_keys_from(AsId issuer) const;
  const AsAsKey* stored(const Name& name, uint64_t second) const;
  const Secrets& secrets(Protocol protocol) const;
  const Secret* choose(const Secrets& secrets, AsId subject, uint64_t second) const {
    return find_in_use(secrets, own_, subject, second);
  }

  // An entry replaces one that begins at the same time.
  void set(Protocol protocol, Epoch epoch, const SecretValue& secret);
  void set(const Name& name, Epoch epoch, const AsAsKey& key);
  // Forgets all that no pair of ASes uses from this second on.
  void expire(uint64_t second);
  void clear() { *this = KeyStore(own_); }

  // For changing a store all at once. A draft copies each list of epochs that it is about to change, and the
  // store then adopts the draft's lists, which takes no memory.
  void copy_once(Protocol protocol, const KeyStore& from);
  void copy_once(const Name& name, const KeyStore& from);
  void adopt(KeyStore& draft);

  const std::map<Protocol, Secrets>& all_secrets() const { return secrets_; }
  bool has_keys(const Name& name) const { return stored_.count(name) > 0; }
  size_t pair_count() const { return stored_.size(); }
  size_t key_count() const;

 private:
  struct Stored {
    Epoch epoch;
    AsAsKey key;
  };

  template <typename Entry>
  static const Entry* find_in_use(const std::vector<Entry>& entries, AsId issuer, AsId subject,
                                  uint64_t second) {
    uint32_t hash = pair_hash(issuer, subject), length = 0;
    uint64_t shifted = 0;
    const Entry* found = nullptr;
    // At any time the pairs are spread over two epochs, so leaving this loop early would be a guess.
    for (const Entry& entry : entries) {
      if (entry.epoch.length() != length) {
        length = entry.epoch.length();
        shifted = second - hash % length;
      }
      found = shifted - entry.epoch.begin < length ? &entry : found;
    }
    return found;
  }

  AsId own_;
  std::map<Protocol, Secrets> secrets_;
  std::map<Name, std::vector<Stored>> stored_;
};

}  // namespace passgate::piskes
