#pragma once

#include <string_view>

#include "runtime/language/limits.hh"

namespace engine {

// The variables of the file, or of one use of a compound element, inside those of the scope around it.
struct Variables {
  Definitions values;
  const Variables* outer = nullptr;

  // Replaces $name, ${name} and ${name-default}. As in Click, an unknown variable stays as it is written.
  std::string expand(std::string_view text, const std::string& place, Allowance& room, int depth = 0) const;
};

}  // namespace engine
