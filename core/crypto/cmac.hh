// AES-128-CMAC (RFC 4493) on batches of short messages, each under its own key.
//
// A key is its 16 bytes and nothing more. With a key per packet, computing the round keys and the subkey
// costs less than fetching them.
#pragma once

#include <memory>

#include "core/crypto/aes.hh"
#include "core/net/bytes.hh"

namespace passgate {

struct alignas(16) CmacJob {
  static constexpr size_t kMaxBlocks = 5;

  uint8_t message[kMaxBlocks * kBlockSize];
  const Block* key;
  const uint8_t* tail;   // more of the message, of any length; a job with a tail runs alone
  uint32_t tail_length;  // usually zero
  uint32_t blocks;       // of `message`: 1 to kMaxBlocks

  // The results.
  alignas(16) Block tag;
  Block subkey;  // K1 of RFC 4493

  // Tells keys apart, and may be stored: K1 comes from an encryption under the key, so the sum is one-way.
  uint32_t key_fingerprint() const { return load32(key->data()) ^ load32(subkey.data()); }
};

// An object serves one thread.
class Cmac {
 public:
  static std::unique_ptr<Cmac> make(AesKernel kernel);

  virtual ~Cmac() = default;
  // "aesni" for AES instructions of any width, or "openssl".
  virtual const char* name() const = 0;
  // The bits that one AES instruction takes, or 0 with OpenSSL.
  virtual unsigned width() const = 0;
  virtual void run(CmacJob* const* jobs, size_t count) = 0;

  void run(CmacJob& job) {
    CmacJob* only = &job;
    run(&only, 1);
  }
};

}  // namespace passgate
