#include "runtime/language/variables.hh"

#include <algorithm>

#include "runtime/language/text.hh"

namespace engine {
namespace {

constexpr int kMaxDepth = 10;

struct Reference {
  size_t length;
  std::string name;
  std::optional<std::string_view> fallback;
};

// Reads the reference whose dollar sign starts the text.
Reference read_reference(std::string_view text, const std::string& place) {
  bool braced = text.substr(1, 1) == "{";
  size_t start = braced ? 2 : 1;
  size_t end = start + name_length(text.substr(start));
  std::string name(text.substr(start, end - start));
  size_t close = braced ? text.find('}') : 0;
  if (name.empty() || (braced && (close == std::string_view::npos || (close > end && text[end] != '-')))) {
    throw ConfigError(place, "expected $name, ${name} or ${name-default}");
  }
  if (!braced) return {end, name, std::nullopt};
  if (close == end) return {close + 1, name, std::nullopt};
  return {close + 1, name, text.substr(end + 1, close - end - 1)};
}

// Inside double quotes a value stands for itself, its own quotes included.
std::string escape(const std::string& value) {
  std::string escaped;
  for (char c : value) {
    if (c == '"' || c == '\\' || c == '$') escaped += '\\';
    escaped += c;
  }
  return escaped;
}

std::optional<std::string_view> look_up(const Variables* scope, const std::string& name) {
  for (; scope; scope = scope->outer) {
    if (auto found = scope->values.find(name); found != scope->values.end()) return found->second;
  }
  return std::nullopt;
}

}  // namespace

std::string Variables::expand(std::string_view text, const std::string& place, Allowance& room,
                              int depth) const {
  if (depth > kMaxDepth) throw ConfigError(place, "a variable is defined in terms of itself");
  room.take(text.size(), place);
  std::string result;
  bool in_quotes = false;
  bool only_empty_values = false;
  for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = 1;
    if (text[0] == '$') {
      room.take(sizeof(Reference), place);  // it costs time even if its value is empty
      Reference reference = read_reference(text, place);
      length = reference.length;
      std::optional<std::string_view> value = look_up(this, reference.name);
      if (!value) value = reference.fallback;
      if (value) {
        std::string expanded = expand(*value, place, room, depth + 1);
        room.take(expanded.size(), place);
        result += in_quotes ? escape(expanded) : expanded;
        only_empty_values = result.empty();
        continue;
      }
    } else if (size_t plain = name_length(text)) {
      length = plain;
    } else if (text[0] == '"') {
      in_quotes = !in_quotes;
    } else if (in_quotes) {
      if (text[0] == '\\' && text.size() > 1) length = 2;
    } else {
      length = std::max({length, comment_length(text), quoted_length(text)});
    }
    result += text.substr(0, length);
  }
  // Click would put the unexpanded text here, which nobody means.
  if (only_empty_values) throw ConfigError(place, "arguments may not start with an empty variable");
  return result;
}

}  // namespace engine
