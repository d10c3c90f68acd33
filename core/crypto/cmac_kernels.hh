// What the CMAC kernels share with the code that chooses among them.
#pragma once

#include "core/crypto/cmac.hh"

namespace passgate {

std::unique_ptr<Cmac> make_openssl_cmac();

// Null on a processor without the instructions.
std::unique_ptr<Cmac> make_vaes_cmac();
std::unique_ptr<Cmac> make_aesni_cmac();

}  // namespace passgate
