// The kernel of cmac_lanes.hh with two blocks in a vector.
#include "core/crypto/aes_pair.hh"
#include "core/crypto/cmac_kernels.hh"

#if defined(__x86_64__)

#include "core/crypto/vector_vaes.hh"
#include "core/crypto/cmac_lanes.hh"
#endif

std::unique_ptr<passgate::Cmac> passgate::make_vaes_cmac() {
#if defined(__x86_64__)
  if (available(AesKernel::vaes) == AesKernel::vaes) return std::make_unique<LanesCmac>();
#endif
  return nullptr;
}
