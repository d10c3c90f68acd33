// The CRYPTO argument of the elements that hold keys.
#pragma once

#include "arguments.hh"
#include "core/crypto/aes.hh"

CLICK_DECLS

inline auto crypto_arg() {
  using passgate::AesKernel;
  return choice_arg<AesKernel>({{"fastest", AesKernel::fastest}, {"openssl", AesKernel::openssl}});
}

CLICK_ENDDECLS
