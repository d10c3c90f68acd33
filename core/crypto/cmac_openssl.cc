// The portable kernel, and the yardstick for the fast one.
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "core/crypto/ciphers.hh"
#include "core/crypto/cmac_kernels.hh"
#include "core/net/bytes.hh"

namespace passgate {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

// RFC 4493, section 2.3.
Block first_subkey(const Block& key) {
  Block block = Aes128(key)(Block{});
  uint64_t high = load64(block.data());
  uint64_t low = load64(block.data() + 8);
  store64(block.data(), high << 1 | low >> 63);
  store64(block.data() + 8, low << 1 ^ (high >> 63) * 0x87);
  return block;
}

class OpensslCmac : public Cmac {
 public:
  OpensslCmac() {
    Owned<EVP_MAC> mac(EVP_MAC_fetch(nullptr, "CMAC", nullptr), EVP_MAC_free);
    require_openssl(mac != nullptr);
    context_.reset(EVP_MAC_CTX_new(mac.get()));
    char cipher[] = "AES-128-CBC";
    OSSL_PARAM parameters[] = {OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_CIPHER, cipher, 0),
                               OSSL_PARAM_construct_end()};
    require_openssl(context_ && EVP_MAC_CTX_set_params(context_.get(), parameters));
  }

  const char* name() const override { return "openssl"; }

  unsigned width() const override { return 0; }

  void run(CmacJob* const* jobs, size_t count) override {
    EVP_MAC_CTX* context = context_.get();
    for (size_t i = 0; i < count; i++) {
      CmacJob* job = jobs[i];
      job->subkey = first_subkey(*job->key);
      size_t written = 0;
      require_openssl(EVP_MAC_init(context, job->key->data(), kBlockSize, nullptr) &&
                      EVP_MAC_update(context, job->message, job->blocks * kBlockSize) &&
                      (job->tail_length == 0 || EVP_MAC_update(context, job->tail, job->tail_length)) &&
                      EVP_MAC_final(context, job->tag.data(), &written, kBlockSize));
    }
  }

 private:
  Owned<EVP_MAC_CTX> context_{nullptr, EVP_MAC_CTX_free};
};

}  // namespace

std::unique_ptr<Cmac> make_openssl_cmac() { return std::make_unique<OpensslCmac>(); }

}  // namespace passgate
