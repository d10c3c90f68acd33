// Helpers for the core's unit tests.
#pragma once

#include <string>
#include <vector>

#include "core/crypto/block.hh"
#include "core/net/bytes.hh"
#include "core/text.hh"

namespace passgate {

using Bytes = std::vector<uint8_t>;

inline Bytes from_hex(std::string_view hex) {
  Bytes bytes(hex.size() / 2);
  if (!parse_hex(hex, bytes.data(), bytes.size())) throw InputError("bad hex in a test");
  return bytes;
}

inline Block hex_block(std::string_view hex) { return load_raw<Block>(from_hex(hex).data()); }

// The message of the InputError that `action` throws.
template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const InputError& error) {
    return error.what();
  }
  return "no error";
}

}  // namespace passgate
