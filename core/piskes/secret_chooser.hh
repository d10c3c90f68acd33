// KeyStore::choose for a batch. Epochs that have one length and follow each other, as a key server's do, need
// neither a search nor a division.
#pragma once

#include "core/frame.hh"
#include "core/piskes/key_store.hh"

namespace passgate::piskes {

class SecretChooser {
 public:
  SecretChooser(const KeyStore& store, Protocol protocol) : store_(store), secrets_(store.secrets(protocol)) {
    if (secrets_.empty() || secrets_[0].epoch.length() < 2) return;
    uint64_t end = begin_ = secrets_[0].epoch.begin;
    length_ = secrets_[0].epoch.length();
    for (const KeyStore::Secret& secret : secrets_) {
      if (secret.epoch.begin != end || secret.epoch.length() != length_) return;
      end += length_;
    }
    span_ = end - begin_;
    reciprocal_ = UINT64_MAX / length_ + 1;
  }

  // Calls `take(i, secret or null)` for each of at most kMaxBatch items. One choice is a long chain of
  // multiplications, so each link is made for all items before the next.
  template <typename Take>
  void choose(const AsId* subjects, const uint64_t* seconds, size_t count, Take take) const {
    if (span_ == 0) {
      for (size_t i = 0; i < count; i++) take(i, search(subjects[i], seconds[i]));
      return;
    }
    AsId own = store_.own();
    const KeyStore::Secret* secrets = secrets_.data();
    uint64_t words[kMaxBatch];
    for (size_t i = 0; i < count; i++) words[i] = pair_hash(own, subjects[i]);
    for (size_t i = 0; i < count; i++)
      words[i] = seconds[i] - begin_ - high_half(reciprocal_ * words[i], length_);
    for (size_t i = 0; i < count; i++) {
      if (__builtin_expect(words[i] < span_, 1)) {
        take(i, secrets + high_half(reciprocal_, words[i]));
      } else {
        take(i, nullptr);
      }
    }
  }

 private:
  // With 2^64 / length rounded up, this gives the exact quotient and remainder of any 32-bit number.
  static uint64_t high_half(uint64_t one, uint64_t other) { return __uint128_t{one} * other >> 64; }

  [[gnu::noinline]] const KeyStore::Secret* search(AsId subject, uint64_t second) const {
    return store_.choose(secrets_, subject, second);
  }

  const KeyStore& store_;
  const KeyStore::Secrets& secrets_;
  uint64_t begin_ = 0, length_ = 0, reciprocal_ = 0;
  uint64_t span_ = 0;  // zero if the epochs are irregular
};

}  // namespace passgate::piskes
