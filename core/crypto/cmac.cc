#include "core/crypto/cmac.hh"

#include "core/crypto/cmac_kernels.hh"

namespace passgate {

std::unique_ptr<Cmac> Cmac::make([[maybe_unused]] AesKernel kernel) {
#if defined(__x86_64__)
  if (available(kernel) == AesKernel::vaes) return make_vaes_cmac();
  if (available(kernel) == AesKernel::aesni) return make_aesni_cmac();
#endif
  return make_openssl_cmac();
}

}  // namespace passgate
