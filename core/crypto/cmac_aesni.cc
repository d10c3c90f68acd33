// The kernel of cmac_lanes.hh with one block in a vector.
#include "core/crypto/cmac_kernels.hh"

#if defined(__x86_64__)
#include "core/crypto/vector_aesni.hh"
#include "core/crypto/cmac_lanes.hh"
#endif

std::unique_ptr<passgate::Cmac> passgate::make_aesni_cmac() {
#if defined(__x86_64__)
  if (__builtin_cpu_supports("aes") && __builtin_cpu_supports("ssse3")) return std::make_unique<LanesCmac>();
#endif
  return nullptr;
}
