// The kernel of cmac_lanes.hh with two blocks in a vector.
#if defined(__x86_64__)

#include "core/crypto/vector_vaes.hh"
#include "core/crypto/cmac_lanes.hh"

std::unique_ptr<passgate::Cmac> passgate::make_vaes_cmac() { return std::make_unique<LanesCmac>(); }

#endif
