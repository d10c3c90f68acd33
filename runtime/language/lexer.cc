#include "runtime/language/lexer.hh"

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <fstream>

#include "runtime/language/graph.hh"
#include "runtime/language/text.hh"

namespace engine {
namespace {

std::string read_file(const std::string& path, Limits& limits) {
  limits.files.take(1, path);
  std::ifstream file(path);
  std::string text;
  for (char piece[4096]; file.read(piece, sizeof piece).gcount() > 0;) {
    limits.bytes.take(file.gcount(), path);
    text.append(piece, file.gcount());
  }
  if (!file.eof()) throw ConfigError(path, std::strerror(errno));
  return text;
}

// Up to and including the parenthesis that closes the one at the start.
size_t arguments_length(std::string_view text, const std::string& place) {
  int depth = 0;
  for (size_t i = 0; i < text.size();) {
    if (text[i] == '(') depth++;
    if (text[i] == ')' && --depth == 0) return i + 1;
    i += std::max({size_t{1}, comment_length(text.substr(i)), quoted_length(text.substr(i))});
  }
  throw ConfigError(place, "expected ')'");
}

size_t symbol_length(std::string_view text, const std::string& place) {
  for (std::string_view symbol : {"=>", "||", "...", "@", "/", "#"}) {
    if (text.substr(0, symbol.size()) == symbol) {
      throw ConfigError(place, "the builtin engine does not know '" + std::string(symbol) + "'");
    }
  }
  for (std::string_view symbol : {"->", "::", ";", ",", "[", "]", "{", "}", "|"}) {
    if (text.substr(0, symbol.size()) == symbol) return symbol.size();
  }
  bool printable = text[0] > ' ' && text[0] <= '~';
  throw ConfigError(place, printable ? std::string("syntax error near '") + text[0] + "'"
                                     : "syntax error: a byte that is not printable ASCII");
}

}  // namespace

std::vector<Token> read_tokens(const std::string& path, Limits& limits) {
  std::string contents = read_file(path, limits);
  std::vector<Token> tokens;
  int line = 1;
  for (std::string_view text = contents; !text.empty();) {
    size_t length = is_space(text[0]) ? 1 : comment_length(text);
    if (length == 0) {
      std::string place = path + ":" + std::to_string(line);
      limits.text.take(sizeof(Token) + place.size(), place);
      if (is_name_character(text[0])) {
        length = name_length(text);
        tokens.push_back({Token::word, std::string(text.substr(0, length)), place});
      } else if (text[0] == '$' && name_length(text.substr(1))) {
        length = 1 + name_length(text.substr(1));
        tokens.push_back({Token::variable, std::string(text.substr(1, length - 1)), place});
      } else if (text[0] == '(') {
        length = arguments_length(text, place);
        tokens.push_back({Token::arguments, std::string(text.substr(1, length - 2)), place});
      } else {
        length = symbol_length(text, place);
        tokens.push_back({Token::symbol, std::string(text.substr(0, length)), place});
      }
    }
    line += std::count(text.begin(), text.begin() + length, '\n');
    text.remove_prefix(length);
  }
  tokens.push_back({Token::end, "", path + ":" + std::to_string(line)});
  return tokens;
}

}  // namespace engine
