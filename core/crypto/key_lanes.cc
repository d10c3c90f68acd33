// The portable kernel, and the choice among them.
#include "core/crypto/key_lanes.hh"

#include <algorithm>

#include "core/crypto/ciphers.hh"
#include "core/crypto/cmac.hh"

namespace passgate {
namespace {

class OpensslLanes final : public KeyLanes {
 public:
  void encrypt(const ExpandedKey* const* keys, const uint64_t* numbers, Blocks& blocks,
               size_t count) const override {
    for (size_t i = 0; i < count; i++) blocks[i] = Aes128(keys[numbers[i]]->key())(blocks[i]);
  }

  void cbc_mac(Blocks& keys, const Blocks& first, const Blocks& second, uint32_t longer,
               size_t count) const override {
    for (size_t i = 0; i < count; i++) {
      Aes128 aes(keys[i]);
      keys[i] = aes(first[i]);
      if (!(longer >> i & 1)) continue;
      for (size_t at = 0; at < kBlockSize; at++) keys[i][at] ^= second[i][at];
      keys[i] = aes(keys[i]);
    }
  }

  void cmac(const Blocks& keys, const Message* messages, Blocks& tags, size_t count) const override {
    auto openssl = Cmac::make(AesKernel::openssl);
    for (size_t i = 0; i < count; i++) {
      CmacJob job{};
      std::copy_n(messages[i].data, kBlockSize, job.message);
      job.key = &keys[i];
      job.blocks = 1;
      job.tail = messages[i].data + kBlockSize;
      job.tail_length = messages[i].length - kBlockSize;
      openssl->run(job);
      tags[i] = job.tag;
    }
  }
};

}  // namespace

const KeyLanes& KeyLanes::of([[maybe_unused]] AesKernel kernel) {
#if defined(__x86_64__)
  if (available(kernel) == AesKernel::vaes) return vaes_key_lanes();
  if (available(kernel) == AesKernel::aesni) return aesni_key_lanes();
#endif
  static const OpensslLanes portable;
  return portable;
}

}  // namespace passgate
