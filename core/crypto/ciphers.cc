// Blowfish is deprecated, and its EVP form needs the legacy provider, which many systems do not load.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "core/crypto/ciphers.hh"

#include <openssl/blowfish.h>
#include <openssl/evp.h>
#include <openssl/rand.h>

#include <stdexcept>

namespace passgate {
namespace {

uint64_t run_blowfish(void (*direction)(BF_LONG*, const BF_KEY*), const BF_KEY& schedule, uint64_t block) {
  BF_LONG halves[2] = {static_cast<BF_LONG>(block >> 32), static_cast<BF_LONG>(block)};
  direction(halves, &schedule);
  return uint64_t{halves[0]} << 32 | halves[1];
}

}  // namespace

void require_openssl(bool succeeded) {
  if (!succeeded) throw std::runtime_error("a call to OpenSSL failed");
}

Block random_block() {
  Block block;
  require_openssl(RAND_bytes(block.data(), block.size()) == 1);
  return block;
}

Aes128::Aes128(const Block& key, Direction direction) : context_(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free) {
  // Fetched once, and never freed: OpenSSL may shut down before a static destructor would run.
  static EVP_CIPHER* const aes = EVP_CIPHER_fetch(nullptr, "AES-128-ECB", nullptr);
  require_openssl(aes && context_ &&
                  EVP_CipherInit_ex2(context_.get(), aes, key.data(), nullptr,
                                     direction == Direction::encrypt, nullptr) &&
                  EVP_CIPHER_CTX_set_padding(context_.get(), 0));
}

void Aes128::apply(Block* blocks, size_t count) const {
  auto* bytes = reinterpret_cast<uint8_t*>(blocks);
  require_openssl(count == 0 || EVP_Cipher(context_.get(), bytes, bytes, count * kBlockSize) > 0);
}

Blowfish::Blowfish(const Block& key) {
  auto schedule = std::make_shared<BF_KEY>();
  BF_set_key(schedule.get(), key.size(), key.data());
  schedule_ = std::move(schedule);
}

uint64_t Blowfish::encrypt(uint64_t block) const { return run_blowfish(BF_encrypt, *schedule_, block); }
uint64_t Blowfish::decrypt(uint64_t block) const { return run_blowfish(BF_decrypt, *schedule_, block); }

}  // namespace passgate
