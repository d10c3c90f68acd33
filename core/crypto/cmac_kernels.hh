// What the CMAC kernels share with the code that chooses among them.
#pragma once

#include "core/crypto/cmac.hh"

namespace passgate {

// Multiplies by x in GF(2^128), which is how RFC 4493 makes each subkey from the value before it.
Block double_block(const Block& block);

std::unique_ptr<Cmac> make_openssl_cmac();

// Null on a processor without AES-NI.
std::unique_ptr<Cmac> make_aesni_cmac();

}  // namespace passgate
