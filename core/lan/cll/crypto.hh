// The link layer's primitives, from OpenSSL: Ed25519, X25519, SHA-256, HKDF and AES-128-GCM.
#pragma once

#include <initializer_list>
#include <memory>
#include <optional>
#include <string_view>

#include "core/crypto/block.hh"

struct evp_pkey_st;
struct evp_cipher_ctx_st;

namespace passgate::cll {

using Key = std::array<uint8_t, 32>;
using Digest = std::array<uint8_t, 32>;

// A message is given in pieces, which count as if they were joined.
using Piece = std::string_view;
using Message = std::initializer_list<Piece>;
inline Piece piece(const uint8_t* data, size_t size) { return {reinterpret_cast<const char*>(data), size}; }
template <typename Container>
Piece piece(const Container& bytes) {
  return piece(bytes.data(), bytes.size());
}

Digest sha256(Message message);
void wipe(void* secret, size_t size);

class SigningKey {
 public:
  explicit SigningKey(const Key& seed);

  Key public_key() const;
  void sign(Message message, uint8_t* signature) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
};

bool verify(const Key& public_key, Message message, const uint8_t* signature);

struct SessionKeys {
  Block initiator;
  Block responder;
  std::array<uint8_t, 4> number;

  ~SessionKeys() { wipe(this, sizeof *this); }
};

// One side of one key exchange.
class EphemeralKey {
 public:
  EphemeralKey();

  Key public_key() const;
  // Nothing if the peer's key has a small order, and so would fix the secret.
  std::optional<SessionKeys> agree(const Key& peer, const Digest& transcript) const;

 private:
  std::shared_ptr<evp_pkey_st> key_;
};

// One direction of a session. The key is expanded once; the text changes in place.
class Gcm {
 public:
  enum class Use : uint8_t { open, seal };

  // Without `encrypts` the text is only authenticated, as associated data after the header.
  Gcm(const Block& key, Use use, bool encrypts);

  void seal(uint64_t sequence, Piece header, uint8_t* text, size_t size, uint8_t* tag);
  bool open(uint64_t sequence, Piece header, uint8_t* text, size_t size, uint8_t* tag);

 private:
  void run(uint64_t sequence, Piece header, uint8_t* text, size_t size);

  std::unique_ptr<evp_cipher_ctx_st, void (*)(evp_cipher_ctx_st*)> context_;
  bool encrypts_;
};

}  // namespace passgate::cll
