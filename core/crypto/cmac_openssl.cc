// The portable kernel, and the yardstick for the fast one.
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <stdexcept>

#include "core/crypto/cmac_kernels.hh"

namespace passgate {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// No input can make these calls fail: only a broken installation or a lack of memory can.
void require(bool succeeded) {
  if (!succeeded) throw std::runtime_error("OpenSSL cannot compute AES-128-CMAC");
}

class OpensslCmac : public Cmac {
 public:
  OpensslCmac() {
    Owned<EVP_MAC> mac(EVP_MAC_fetch(nullptr, "CMAC", nullptr), EVP_MAC_free);
    require(mac != nullptr);
    context_.reset(EVP_MAC_CTX_new(mac.get()));
    char cipher[] = "AES-128-CBC";
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher, 0),
                               OSSL_PARAM_construct_end()};
    require(context_ && EVP_MAC_CTX_set_params(context_.get(), parameters));
  }

  const char* name() const override { return "openssl"; }

  void run(CmacJob* jobs, size_t count) override {
    EVP_MAC_CTX* context = context_.get();
    for (CmacJob* job = jobs; job < jobs + count; job++) {
      size_t written = 0;
      require(EVP_MAC_init(context, job->key->key.data(), kBlockSize, nullptr) &&
              EVP_MAC_update(context, job->message, job->blocks * kBlockSize) &&
              EVP_MAC_update(context, job->tail, job->tail_length) &&
              EVP_MAC_final(context, job->tag.data(), &written, kBlockSize));
    }
  }

 private:
  Owned<EVP_MAC_CTX> context_{nullptr, EVP_MAC_CTX_free};
};

}  // namespace

Block openssl_encrypt_block(const Block& key, const Block& plain) {
  // Fetched once, and never freed: OpenSSL may shut down before a static destructor would run.
  static EVP_CIPHER* const aes = EVP_CIPHER_fetch(nullptr, "AES-128-ECB", nullptr);
  Owned<EVP_CIPHER_CTX> context(EVP_CIPHER_CTX_new(), EVP_CIPHER_CTX_free);
  Block cipher;
  int written = 0;
  require(aes && context && EVP_EncryptInit_ex2(context.get(), aes, key.data(), nullptr, nullptr) &&
          EVP_EncryptUpdate(context.get(), cipher.data(), &written, plain.data(), kBlockSize));
  return cipher;
}

std::unique_ptr<Cmac> make_openssl_cmac() { return std::make_unique<OpensslCmac>(); }

}  // namespace passgate
