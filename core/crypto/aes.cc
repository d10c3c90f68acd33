#include "core/crypto/aes.hh"

#include <algorithm>

#if defined(__x86_64__)
#include <cpuid.h>

#include "core/crypto/vector_aesni.hh"
#include "core/crypto/key_schedule.hh"
#endif

namespace passgate {
namespace {

#if defined(__x86_64__)

AesKernel best_kernel() {
  if (!__builtin_cpu_supports("aes") || !__builtin_cpu_supports("ssse3")) return AesKernel::openssl;
  // Clang 14's __builtin_cpu_supports does not know VAES.
  unsigned unused = 0, features = 0;
  __get_cpuid_count(7, 0, &unused, &unused, &features, &unused);
  return features & bit_VAES && __builtin_cpu_supports("avx2") ? AesKernel::vaes : AesKernel::aesni;
}

KERNEL void expand(ExpandedKey& key) {
  auto* rounds = reinterpret_cast<Vector*>(key.rounds);
  for (size_t round = 0; round < kRounds; round++)
    rounds[round + 1] = next_round_key(rounds[round], kRoundConstants[round]);
}

#else

AesKernel best_kernel() { return AesKernel::openssl; }
void expand(ExpandedKey&) {}

#endif

}  // namespace

AesKernel available(AesKernel wanted) {
  static const AesKernel best = best_kernel();
  return std::max(wanted, best);
}

const char* name_of(AesKernel kernel) {
  return kernel == AesKernel::vaes ? "vaes" : kernel == AesKernel::aesni ? "aesni" : "openssl";
}

ExpandedKey::ExpandedKey(const Block& key) {
  rounds[0] = key;
  if (available(AesKernel::aesni) == AesKernel::aesni) expand(*this);
}

}  // namespace passgate
