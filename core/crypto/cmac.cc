#include "core/crypto/cmac.hh"

#include "core/crypto/ciphers.hh"
#include "core/crypto/cmac_kernels.hh"
#include "core/net/bytes.hh"

namespace passgate {

Block double_block(const Block& block) {
  uint64_t high = load64(block.data());
  uint64_t low = load64(block.data() + 8);
  Block doubled;
  store64(doubled.data(), high << 1 | low >> 63);
  store64(doubled.data() + 8, low << 1 ^ (high >> 63) * 0x87);
  return doubled;
}

CmacKey CmacKey::from(const Block& key) { return {key, double_block(Aes128(key)(Block{}))}; }

// K1 comes from an encryption under the key, so the sum of the two is a one-way function of it.
uint32_t CmacKey::fingerprint() const { return load32(key.data()) ^ load32(subkey.data()); }

std::unique_ptr<Cmac> Cmac::make(CmacKernel kernel) {
  auto fast = kernel == CmacKernel::fastest ? make_aesni_cmac() : nullptr;
  return fast ? std::move(fast) : make_openssl_cmac();
}

}  // namespace passgate
