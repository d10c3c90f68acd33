#include "core/lan/cll/crypto.hh"

#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/kdf.h>

#include <string>

#include "core/crypto/ciphers.hh"
#include "core/lan/cll/wire.hh"

namespace passgate::cll {
namespace {

constexpr Piece kKeysLabel = "passgate cll 1 keys";

template <typename T>
auto own(T* made, void (*release)(T*)) {
  require_openssl(made != nullptr);
  return std::unique_ptr<T, void (*)(T*)>(made, release);
}

const uint8_t* bytes_of(Piece text) { return reinterpret_cast<const uint8_t*>(text.data()); }

std::string join(Message message) {
  std::string whole;
  for (Piece part : message) whole += part;
  return whole;
}

auto load_public(int type, const Key& key) {
  return own(EVP_PKEY_new_raw_public_key(type, nullptr, key.data(), key.size()), EVP_PKEY_free);
}

Key public_half(const EVP_PKEY* pair) {
  Key key;
  size_t size = key.size();
  require_openssl(EVP_PKEY_get_raw_public_key(pair, key.data(), &size) == 1);
  return key;
}

// A failure leaves a note in the thread's error queue, which nobody would read.
bool succeeded(int result) {
  if (result != 1) ERR_clear_error();
  return result == 1;
}

SessionKeys expand(const Key& secret, const Digest& salt) {
  auto context = own(EVP_PKEY_CTX_new_id(EVP_PKEY_HKDF, nullptr), EVP_PKEY_CTX_free);
  SessionKeys keys{};
  size_t size = sizeof keys;
  static_assert(sizeof keys == 36);
  require_openssl(EVP_PKEY_derive_init(context.get()) == 1 &&
                  EVP_PKEY_CTX_set_hkdf_md(context.get(), EVP_sha256()) == 1 &&
                  EVP_PKEY_CTX_set1_hkdf_key(context.get(), secret.data(), secret.size()) == 1 &&
                  EVP_PKEY_CTX_set1_hkdf_salt(context.get(), salt.data(), salt.size()) == 1 &&
                  EVP_PKEY_CTX_add1_hkdf_info(context.get(), bytes_of(kKeysLabel), kKeysLabel.size()) == 1 &&
                  EVP_PKEY_derive(context.get(), reinterpret_cast<uint8_t*>(&keys), &size) == 1);
  return keys;
}

std::array<OSSL_PARAM, 2> tag_parameter(uint8_t* tag) {
  return {{OSSL_PARAM_octet_string(OSSL_CIPHER_PARAM_AEAD_TAG, tag, kBlockSize), OSSL_PARAM_END}};
}

}  // namespace

Digest sha256(Message message) {
  std::string whole = join(message);
  Digest digest;
  require_openssl(EVP_Digest(whole.data(), whole.size(), digest.data(), nullptr, EVP_sha256(), nullptr) == 1);
  return digest;
}

void wipe(void* secret, size_t size) { OPENSSL_cleanse(secret, size); }

SigningKey::SigningKey(const Key& seed)
    : key_(own(EVP_PKEY_new_raw_private_key(EVP_PKEY_ED25519, nullptr, seed.data(), seed.size()),
               EVP_PKEY_free)) {}

Key SigningKey::public_key() const { return public_half(key_.get()); }

void SigningKey::sign(Message message, uint8_t* signature) const {
  std::string whole = join(message);
  auto context = own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  size_t size = kSignatureSize;
  require_openssl(EVP_DigestSignInit(context.get(), nullptr, nullptr, nullptr, key_.get()) == 1 &&
                  EVP_DigestSign(context.get(), signature, &size, bytes_of(whole), whole.size()) == 1);
}

bool verify(const Key& public_key, Message message, const uint8_t* signature) {
  std::string whole = join(message);
  auto key = load_public(EVP_PKEY_ED25519, public_key);
  auto context = own(EVP_MD_CTX_new(), EVP_MD_CTX_free);
  require_openssl(EVP_DigestVerifyInit(context.get(), nullptr, nullptr, nullptr, key.get()) == 1);
  return succeeded(EVP_DigestVerify(context.get(), signature, kSignatureSize, bytes_of(whole), whole.size()));
}

EphemeralKey::EphemeralKey() : key_(own(EVP_PKEY_Q_keygen(nullptr, nullptr, "X25519"), EVP_PKEY_free)) {}

Key EphemeralKey::public_key() const { return public_half(key_.get()); }

std::optional<SessionKeys> EphemeralKey::agree(const Key& peer, const Digest& transcript) const {
  auto theirs = load_public(EVP_PKEY_X25519, peer);
  auto context = own(EVP_PKEY_CTX_new(key_.get(), nullptr), EVP_PKEY_CTX_free);
  require_openssl(EVP_PKEY_derive_init(context.get()) == 1);
  Key secret;
  size_t size = secret.size();
  if (!succeeded(EVP_PKEY_derive_set_peer(context.get(), theirs.get())) ||
      !succeeded(EVP_PKEY_derive(context.get(), secret.data(), &size))) {
    return std::nullopt;
  }
  SessionKeys keys = expand(secret, transcript);
  wipe(secret.data(), secret.size());
  return keys;
}

Gcm::Gcm(const Block& key, Use use, bool encrypts)
    : context_(own(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free)), encrypts_(encrypts) {
  require_openssl(EVP_CipherInit_ex2(context_.get(), EVP_aes_128_gcm(), key.data(), nullptr, use == Use::seal,
                                     nullptr) == 1);
}

void Gcm::run(uint64_t sequence, Piece header, uint8_t* text, size_t size) {
  constexpr int kSameUse = -1;
  uint8_t nonce[12] = {};
  store64(nonce + 4, sequence);
  int written = 0;
  require_openssl(EVP_CipherInit_ex2(context_.get(), nullptr, nullptr, nonce, kSameUse, nullptr) == 1 &&
                  EVP_CipherUpdate(context_.get(), nullptr, &written, bytes_of(header), header.size()) == 1 &&
                  EVP_CipherUpdate(context_.get(), encrypts_ ? text : nullptr, &written, text, size) == 1);
}

void Gcm::seal(uint64_t sequence, Piece header, uint8_t* text, size_t size, uint8_t* tag) {
  run(sequence, header, text, size);
  int written = 0;
  require_openssl(EVP_CipherFinal_ex(context_.get(), text, &written) == 1 &&
                  EVP_CIPHER_CTX_get_params(context_.get(), tag_parameter(tag).data()) == 1);
}

bool Gcm::open(uint64_t sequence, Piece header, uint8_t* text, size_t size, uint8_t* tag) {
  run(sequence, header, text, size);
  require_openssl(EVP_CIPHER_CTX_set_params(context_.get(), tag_parameter(tag).data()) == 1);
  int written = 0;
  return succeeded(EVP_CipherFinal_ex(context_.get(), text, &written));
}

}  // namespace passgate::cll
