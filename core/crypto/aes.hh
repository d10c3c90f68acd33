// What the AES-128 kernels share: the choice among them, and the round keys of a key that is kept.
#pragma once

#include "core/crypto/block.hh"

namespace passgate {

// Each stands for the next where the processor lacks it. All give the same results.
enum class AesKernel : uint8_t { vaes, aesni, openssl, fastest = vaes };

AesKernel available(AesKernel wanted);
const char* name_of(AesKernel kernel);

// A key with its round keys, where the processor has AES instructions.
struct alignas(16) ExpandedKey {
  static constexpr size_t kRounds = 10;

  explicit ExpandedKey(const Block& key);

  const Block& key() const { return rounds[0]; }

  Block rounds[kRounds + 1]{};
};

}  // namespace passgate
