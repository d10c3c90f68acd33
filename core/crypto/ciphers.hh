// Bare block ciphers under one key, from OpenSSL. An object serves one thread.
#pragma once

#include <memory>

#include "core/crypto/block.hh"

struct evp_cipher_ctx_st;
struct bf_key_st;

namespace passgate {

// No input can make an OpenSSL call fail here: only a broken installation or a lack of memory can.
void require_openssl(bool succeeded);

Block random_block();

class Aes128 {
 public:
  enum class Direction : uint8_t { encrypt, decrypt };

  explicit Aes128(const Block& key, Direction direction = Direction::encrypt);

  // In place. Blocks run side by side, so one call for many is much faster than many calls.
  void apply(Block* blocks, size_t count) const;
  Block operator()(Block block) const {
    apply(&block, 1);
    return block;
  }

 private:
  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
};

class Blowfish {
 public:
  explicit Blowfish(const Block& key);

  uint64_t encrypt(uint64_t block) const;
  uint64_t decrypt(uint64_t block) const;

 private:
  std::shared_ptr<const bf_key_st> schedule_;
};

}  // namespace passgate
