// KeyStore::choose for a batch. Epochs that have one length and follow each other, as a key server's do, need
// no search, and are chosen for several items at a time.
#pragma once

#include <algorithm>

#include "core/divider.hh"
#include "core/frame.hh"
#include "core/piskes/key_store.hh"

namespace passgate::piskes {

class SecretChooser {
 public:
  SecretChooser(const KeyStore& store, Protocol protocol)
      : store_(store),
        secrets_(store.secrets(protocol)),
        length_(common_length(secrets_)),
        in_seconds_(std::max<int64_t>(length_, 1)),
        in_milliseconds_(1000 * std::max<int64_t>(length_, 1)) {
    static const ExpandedKey filler(Block{});
    const ExpandedKey** key = keys_;
    for (const KeyStore::Secret& secret : secrets_) *key++ = &secret.key;
    *key = &filler;
  }

  // The secret values, by their numbers. One more, which is no secret, is for the items that have none.
  const ExpandedKey* const* keys() const { return keys_; }

  // Gives each of at most kMaxBatch items a number, and returns a bit for each that has no secret value.
  // The times are Unix milliseconds, of 48 bits.
  uint32_t choose(const AsId* subjects, const uint64_t* times, size_t count,
                  uint64_t* __restrict numbers) const {
    if (length_ == 0) {
      for (size_t i = 0; i < count; i++) numbers[i] = search(subjects[i], times[i] / 1000);
    } else if (compute(subjects, times, count, numbers)) {
      return 0;
    }
    uint32_t missing = 0;
    for (size_t i = 0; i < count; i++) missing |= uint32_t{numbers[i] == secrets_.size()} << i;
    return missing;
  }

 private:
  // Zero if the epochs are irregular.
  static uint32_t common_length(const KeyStore::Secrets& secrets) {
    for (size_t i = 1; i < secrets.size(); i++) {
      Epoch before = secrets[i - 1].epoch, epoch = secrets[i].epoch;
      if (epoch.begin != before.end || epoch.length() != before.length()) return 0;
    }
    return secrets.empty() ? 0 : secrets[0].epoch.length();
  }

  // Returns whether all have a secret value.
  bool compute(const AsId* subjects, const uint64_t* times, size_t count,
               uint64_t* __restrict numbers) const {
    const AsId own = store_.own();
    const uint64_t begin = uint64_t{secrets_[0].epoch.begin} * 1000, none = secrets_.size();
#pragma GCC unroll 1
    for (size_t i = 0; i < count; i++) numbers[i] = pair_hash(own, subjects[i]);
    uint64_t missing = 0;
#pragma GCC unroll 1
    for (size_t i = 0; i < count; i++) {
      // The pair's offset is its hash less some whole epochs, which are added again.
      uint64_t hash = numbers[i];
      uint64_t number =
          in_milliseconds_.quotient(times[i] - begin - 1000 * hash) + in_seconds_.quotient(hash);
      numbers[i] = std::min(number, none);
      missing |= numbers[i] == none ? 1 : 0;
    }
    return !missing;
  }

  [[gnu::noinline]] size_t search(AsId subject, uint64_t second) const {
    const KeyStore::Secret* secret = store_.choose(secrets_, subject, second);
    return secret ? secret - secrets_.data() : secrets_.size();
  }

  const KeyStore& store_;
  const KeyStore::Secrets& secrets_;
  uint32_t length_;
  Divider in_seconds_, in_milliseconds_;  // by the length
  const ExpandedKey* keys_[KeyStore::kMaxEpochs + 1];
};

}  // namespace passgate::piskes
