#include "runtime/language/text.hh"

#include <algorithm>
#include <cctype>
#include <charconv>

namespace engine {
namespace {

// Takes what follows a backslash off the text. Click's hexadecimal escapes are left out of the subset.
std::optional<char> take_escape(std::string_view& text) {
  unsigned octal = 0;
  std::string_view digits = text.substr(0, 3);
  if (auto [end, error] = std::from_chars(digits.begin(), digits.end(), octal, 8); error == std::errc()) {
    text.remove_prefix(end - digits.begin());
    return static_cast<char>(octal);
  }
  constexpr std::string_view kWritten = "abtnvfr\\\"'$";
  constexpr std::string_view kMeant = "\a\b\t\n\v\f\r\\\"'$";
  size_t index = text.empty() ? std::string_view::npos : kWritten.find(text[0]);
  if (index == std::string_view::npos) return std::nullopt;
  text.remove_prefix(1);
  return kMeant[index];
}

}  // namespace

bool is_space(char c) { return std::isspace(static_cast<unsigned char>(c)); }

bool is_name_character(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9') || c == '_';
}

std::string_view trim(std::string_view text) {
  while (!text.empty() && is_space(text.front())) text.remove_prefix(1);
  while (!text.empty() && is_space(text.back())) text.remove_suffix(1);
  return text;
}

size_t name_length(std::string_view text) {
  return std::find_if_not(text.begin(), text.end(), is_name_character) - text.begin();
}

size_t comment_length(std::string_view text) {
  if (text.substr(0, 2) == "//") return std::min(text.find_first_of("\r\n"), text.size());
  if (text.substr(0, 2) == "/*") return std::min(text.find("*/", 2), text.size() - 2) + 2;
  return 0;
}

size_t quoted_length(std::string_view text) {
  if (text.empty() || (text[0] != '"' && text[0] != '\'')) return 0;
  for (size_t i = 1; i < text.size(); i++) {
    if (text[i] == text[0]) return i + 1;
    if (text[i] == '\\' && text[0] == '"') i++;
  }
  return text.size();
}

std::vector<std::string> split_arguments(std::string_view text) {
  std::vector<std::string> arguments(1);
  for (size_t length = 0; !text.empty(); text.remove_prefix(length)) {
    length = comment_length(text);
    if (length) {
      arguments.back() += ' ';
      continue;
    }
    length = std::max({quoted_length(text), name_length(text), size_t{1}});
    if (text[0] == ',') {
      arguments.emplace_back();
    } else {
      arguments.back() += text.substr(0, length);
    }
  }
  for (std::string& argument : arguments) argument = std::string(trim(argument));
  if (arguments.back().empty()) arguments.pop_back();
  return arguments;
}

std::pair<std::string_view, std::string_view> split_keyword(std::string_view argument) {
  auto in_keyword = [](char c) {
    return is_name_character(c) || c == '.' || c == ':' || c == '?' || c == '!';
  };
  size_t length = std::find_if_not(argument.begin(), argument.end(), in_keyword) - argument.begin();
  if (length == 0 || length == argument.size() || !is_space(argument[length])) return {{}, argument};
  return {argument.substr(0, length), trim(argument.substr(length))};
}

std::optional<std::string> unquote(std::string_view text) {
  if (text.empty()) return std::nullopt;
  std::string value;
  char quote = 0;
  while (!text.empty()) {
    char c = text[0];
    text.remove_prefix(1);
    if (quote ? c == quote : c == '"' || c == '\'') {
      quote = quote ? '\0' : c;
    } else if (!quote && (is_space(c) || c == '\\')) {
      return std::nullopt;
    } else if (quote == '"' && c == '\\') {
      std::optional<char> escaped = take_escape(text);
      if (!escaped) return std::nullopt;
      value += *escaped;
    } else {
      value += c;
    }
  }
  if (quote) return std::nullopt;
  return value;
}

}  // namespace engine
