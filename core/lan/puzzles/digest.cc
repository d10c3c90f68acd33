// The EVP form allocates for each digest, which takes longer than hashing a block.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "core/lan/puzzles/digest.hh"

#include <openssl/sha.h>

namespace passgate::puzzles {

Digest hash(std::initializer_list<View> pieces) {
  SHA256_CTX context;
  SHA256_Init(&context);
  for (View piece : pieces) SHA256_Update(&context, piece.data, piece.size);
  Digest digest;
  SHA256_Final(digest.data(), &context);
  return digest;
}

}  // namespace passgate::puzzles
