// AES-128 for batches in which each item has a key of its own, and each result may be the next step's key.
// That is how a key hierarchy is descended, and then a message checked, with nothing stored.
#pragma once

#include "core/crypto/aes.hh"
#include "core/frame.hh"

namespace passgate {

// Threads may share one.
class KeyLanes {
 public:
  // A block for each item. Those past the batch's count may be read and overwritten.
  struct alignas(32) Blocks : std::array<Block, kMaxBatch> {};

  struct Message {
    const uint8_t* data;
    size_t length;  // more than kBlockSize, and less than 2^31
  };

  static const KeyLanes& of(AesKernel kernel);

  // In place, each under the key that has its number.
  virtual void encrypt(const ExpandedKey* const* keys, const uint64_t* numbers, Blocks& blocks,
                       size_t count) const = 0;
  // Replaces each key by the CBC-MAC of its first block, and of its second too if its bit of `longer` is set.
  virtual void cbc_mac(Blocks& keys, const Blocks& first, const Blocks& second, uint32_t longer,
                       size_t count) const = 0;
  // AES-CMAC (RFC 4493).
  virtual void cmac(const Blocks& keys, const Message* messages, Blocks& tags, size_t count) const = 0;

 protected:
  ~KeyLanes() = default;
};
static_assert(kMaxBatch <= 32);

// For `of`, on a processor that has the instructions.
const KeyLanes& vaes_key_lanes();
const KeyLanes& aesni_key_lanes();

}  // namespace passgate
