// What the CMAC kernels share with the code that chooses among them.
#pragma once

#include "core/crypto/cmac.hh"

namespace passgate {

std::unique_ptr<Cmac> make_openssl_cmac();

// Only for a processor that has the instructions.
std::unique_ptr<Cmac> make_vaes_cmac();
std::unique_ptr<Cmac> make_aesni_cmac();

}  // namespace passgate
