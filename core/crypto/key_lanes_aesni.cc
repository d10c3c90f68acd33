// The kernel of key_lanes_kernel.hh with one block in a vector.
#if defined(__x86_64__)

#include "core/crypto/vector_aesni.hh"
#include "core/crypto/key_lanes_kernel.hh"

const passgate::KeyLanes& passgate::aesni_key_lanes() {
  static const HandWrittenLanes lanes;
  return lanes;
}

#endif
