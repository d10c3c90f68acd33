// Words and numbers in arguments and table updates.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

namespace passgate {

// Bad text, or a table past its limit. The message names the cause, and never holds a key.
struct InputError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

using Words = std::vector<std::string_view>;

Words split(std::string_view text, std::string_view separators = " \t\r\n");

// The word in quotes, for a message. Anything that could be a misplaced key is hidden.
std::string quoted(std::string_view word);

// A decimal number from `low` to `high`. The error calls it `what`.
uint64_t parse_number(std::string_view word, uint64_t low, uint64_t high, const char* what);

// Such as 10ms or 1.5s, from a microsecond up, in nanoseconds.
uint64_t parse_duration_up_to(std::string_view word, uint32_t longest_seconds);
inline uint64_t parse_duration(std::string_view word) { return parse_duration_up_to(word, 3600); }

// Fills exactly `size` bytes, or returns false.
bool parse_hex(std::string_view word, uint8_t* out, size_t size);

}  // namespace passgate
