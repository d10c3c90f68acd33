// AES-128-CMAC (RFC 4493) on batches of short messages, each under its own key.
#pragma once

#include <memory>

#include "core/crypto/block.hh"

namespace passgate {

// Half a cache line. With a key per packet, fetching 176 bytes of round keys costs more than computing them.
struct alignas(32) CmacKey {
  Block key;
  Block subkey;  // K1 of RFC 4493

  static CmacKey from(const Block& key);

  // Tells keys apart, and may be stored.
  uint32_t fingerprint() const;
};

struct alignas(16) CmacJob {
  static constexpr size_t kMaxBlocks = 5;

  uint8_t message[kMaxBlocks * kBlockSize];
  Block tag;  // the result
  const CmacKey* key;
  const uint8_t* tail;   // more of the message, of any length; a job with a tail runs alone
  uint32_t tail_length;  // usually zero
  uint32_t blocks;       // of `message`: 1 to kMaxBlocks
};

enum class CmacKernel : uint8_t { fastest, openssl };

// An object serves one thread.
class Cmac {
 public:
  static std::unique_ptr<Cmac> make(CmacKernel kernel);

  virtual ~Cmac() = default;
  virtual const char* name() const = 0;
  virtual void run(CmacJob* jobs, size_t count) = 0;
};

}  // namespace passgate
