// The kernel of key_lanes_kernel.hh with two blocks in a vector.
#if defined(__x86_64__)

#include "core/crypto/vector_vaes.hh"
#include "core/crypto/key_lanes_kernel.hh"

const passgate::KeyLanes& passgate::vaes_key_lanes() {
  static const HandWrittenLanes lanes;
  return lanes;
}

#endif
