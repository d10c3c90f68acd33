#include "core/text.hh"

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "core/time.hh"

namespace passgate {

Words split(std::string_view text, std::string_view separators) {
  Words words;
  size_t begin = text.find_first_not_of(separators);
  while (begin != std::string_view::npos) {
    size_t end = text.find_first_of(separators, begin);
    words.push_back(text.substr(begin, end - begin));
    begin = text.find_first_not_of(separators, end);
  }
  return words;
}

std::string quoted(std::string_view word) {
  constexpr size_t kLongestShown = 60;
  constexpr size_t kLongestDigitRun = 12;
  std::string shown;
  size_t run = 0;
  for (unsigned char c : word) {
    run = std::isxdigit(c) ? run + 1 : 0;
    if (run > kLongestDigitRun) return "a word that looks like a key";
    if (shown.size() < kLongestShown) shown += std::isprint(c) ? static_cast<char>(c) : '?';
  }
  return "'" + shown + "'";
}

uint64_t parse_number(std::string_view word, uint64_t low, uint64_t high, const char* what) {
  uint64_t value = 0;
  const char* end = word.data() + word.size();
  auto [stop, error] = std::from_chars(word.data(), end, value);
  if (error != std::errc() || stop != end || value < low || value > high) {
    throw InputError(quoted(word) + " is not " + what + " (" + std::to_string(low) + " to " +
                     std::to_string(high) + ")");
  }
  return value;
}

uint64_t parse_duration_up_to(std::string_view word, uint32_t longest_seconds) {
  double value = 0;
  const char* end = word.data() + word.size();
  const char* stop = std::from_chars(word.data(), end, value).ptr;
  std::string_view unit(stop, end - stop);
  value *= unit == "s" ? kSecond : unit == "ms" ? kMillisecond : unit == "us" ? kMicrosecond : 0;
  if (!(value >= kMicrosecond && value <= static_cast<double>(longest_seconds * kSecond))) {
    throw InputError(quoted(word) + " is not a time such as 10ms (1us to " + std::to_string(longest_seconds) +
                     "s)");
  }
  return std::llround(value);
}

bool parse_hex(std::string_view word, uint8_t* out, size_t size) {
  if (word.size() != 2 * size) return false;
  for (size_t i = 0; i < size; i++) {
    const char* digits = word.data() + 2 * i;
    if (std::from_chars(digits, digits + 2, out[i], 16).ptr != digits + 2) return false;
  }
  return true;
}

}  // namespace passgate
