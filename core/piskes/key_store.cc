#include "core/piskes/key_store.hh"

#include <algorithm>

namespace passgate::piskes {
namespace {

template <typename Entry>
void insert(std::vector<Entry>& entries, const Entry& entry) {
  auto place = std::find_if(entries.begin(), entries.end(),
                            [&](const Entry& held) { return held.epoch.begin >= entry.epoch.begin; });
  if (place != entries.end() && place->epoch.begin == entry.epoch.begin) {
    *place = entry;
    return;
  }
  entries.insert(place, entry);
  if (entries.size() > KeyStore::kMaxEpochs) entries.erase(entries.begin());
}

template <typename Map>
void expire_from(Map& lists, uint64_t second) {
  for (auto list = lists.begin(); list != lists.end();) {
    auto& entries = list->second;
    auto ended = [=](const auto& entry) { return end_of_use(entry.epoch) <= second; };
    entries.erase(std::remove_if(entries.begin(), entries.end(), ended), entries.end());
    list = entries.empty() ? lists.erase(list) : std::next(list);
  }
}

template <typename Map>
void copy_list(Map& to, const Map& from, const typename Map::key_type& name) {
  if (auto found = from.find(name); found != from.end()) to.try_emplace(name, found->second);
}

template <typename Map>
void move_lists(Map& to, Map& from) {
  for (const auto& [name, entries] : from) to.erase(name);
  to.merge(from);
}

}  // namespace

std::optional<AsAsKey> KeyStore::first_level(AsId issuer, AsId subject, Protocol protocol,
                                             uint64_t second) const {
  if (const AsAsKey* key = stored({issuer, subject, protocol}, second)) return *key;
  const Secret* secret = issuer == own_ ? choose(secrets(protocol), subject, second) : nullptr;
  return secret ? std::optional(derive_as_as(secret->value(), subject)) : std::nullopt;
}

bool KeyStore::stores_keys_from(AsId issuer) const {
  auto first = stored_.lower_bound({issuer, 0, 0});
  return first != stored_.end() && std::get<0>(first->first) == issuer;
}

const AsAsKey* KeyStore::stored(const Name& name, uint64_t second) const {
  auto list = stored_.find(name);
  if (list == stored_.end()) return nullptr;
  const Stored* found = find_in_use(list->second, std::get<0>(name), std::get<1>(name), second);
  return found ? &found->key : nullptr;
}

const KeyStore::Secrets& KeyStore::secrets(Protocol protocol) const {
  static const Secrets none;
  auto found = secrets_.find(protocol);
  return found == secrets_.end() ? none : found->second;
}

void KeyStore::set(Protocol protocol, Epoch epoch, const SecretValue& secret) {
  insert(secrets_[protocol], {epoch, ExpandedKey(secret.bytes)});
}

void KeyStore::set(const Name& name, Epoch epoch, const AsAsKey& key) { insert(stored_[name], {epoch, key}); }

void KeyStore::copy_once(Protocol protocol, const KeyStore& from) {
  copy_list(secrets_, from.secrets_, protocol);
}

void KeyStore::copy_once(const Name& name, const KeyStore& from) { copy_list(stored_, from.stored_, name); }

void KeyStore::adopt(KeyStore& draft) {
  move_lists(secrets_, draft.secrets_);
  move_lists(stored_, draft.stored_);
}

void KeyStore::expire(uint64_t second) {
  expire_from(secrets_, second);
  expire_from(stored_, second);
}

size_t KeyStore::key_count() const {
  size_t count = 0;
  for (const auto& [name, entries] : stored_) count += entries.size();
  return count;
}

}  // namespace passgate::piskes
