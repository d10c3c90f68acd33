#include "core/crypto/cmac.hh"

#include "core/crypto/cmac_kernels.hh"

namespace passgate {

std::unique_ptr<Cmac> Cmac::make(CmacKernel kernel) {
  std::unique_ptr<Cmac> made = kernel == CmacKernel::fastest ? make_vaes_cmac() : nullptr;
  if (!made && kernel != CmacKernel::openssl) made = make_aesni_cmac();
  return made ? std::move(made) : make_openssl_cmac();
}

}  // namespace passgate
