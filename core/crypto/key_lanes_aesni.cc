// The kernel of key_lanes_kernel.hh with one block in a vector.
#if defined(__x86_64__)

#include "core/crypto/vector_aesni.hh"
#include "core/crypto/key_lanes_kernel.hh"

namespace passgate {
namespace {

KERNEL void expand(ExpandedKey& key) {
  for (size_t round = 1; round <= kRounds; round++) {
    Vector before = load_vector(&key.rounds[round - 1]);
    store_vector(&key.rounds[round], next_round_key(before, kRoundConstants[round - 1]));
  }
}

}  // namespace
}  // namespace passgate

const passgate::KeyLanes& passgate::aesni_key_lanes() {
  static const HandWrittenLanes lanes;
  return lanes;
}

void passgate::expand_with_aesni(ExpandedKey& key) { expand(key); }

#endif
