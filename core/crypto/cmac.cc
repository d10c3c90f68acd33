#include "core/crypto/cmac.hh"

#include "core/crypto/cmac_kernels.hh"
#include "core/net/bytes.hh"

namespace passgate {

uint32_t CmacJob::key_fingerprint() const { return load32(key->data()) ^ load32(subkey.data()); }

std::unique_ptr<Cmac> Cmac::make(CmacKernel kernel) {
  std::unique_ptr<Cmac> made = kernel == CmacKernel::fastest ? make_vaes_cmac() : nullptr;
  if (!made && kernel != CmacKernel::openssl) made = make_aesni_cmac();
  return made ? std::move(made) : make_openssl_cmac();
}

}  // namespace passgate
