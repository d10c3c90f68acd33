// The portable kernel, and the yardstick for the fast one.
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include "core/crypto/ciphers.hh"

#include "core/crypto/cmac_kernels.hh"

namespace passgate {
namespace {

template <typename T>
using Owned = std::unique_ptr<T, void (*)(T*)>;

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

  void run(CmacJob* jobs, size_t count) override {
    EVP_MAC_CTX* context = context_.get();
    for (CmacJob* job = jobs; job < jobs + count; job++) {
      size_t written = 0;
      require_openssl(EVP_MAC_init(context, job->key->key.data(), kBlockSize, nullptr) &&
                      EVP_MAC_update(context, job->message, job->blocks * kBlockSize) &&
                      EVP_MAC_update(context, job->tail, job->tail_length) &&
                      EVP_MAC_final(context, job->tag.data(), &written, kBlockSize));
    }
  }

 private:
  Owned<EVP_MAC_CTX> context_{nullptr, EVP_MAC_CTX_free};
};

}  // namespace

std::unique_ptr<Cmac> make_openssl_cmac() { return std::make_unique<OpensslCmac>(); }

}  // namespace passgate
