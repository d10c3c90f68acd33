#pragma once

#include <string>
#include <vector>

#include "runtime/language/limits.hh"

namespace engine {

struct Token {
  enum Kind {
    word,       // a name, a keyword or a port number
    variable,   // without its dollar sign
    arguments,  // without their parentheses
    symbol,
    end,
  };
  Kind kind;
  std::string text;
  std::string place;
};

// The file's tokens, the last of which is `end`. Throws ConfigError.
std::vector<Token> read_tokens(const std::string& path, Limits& limits);

}  // namespace engine
