// The rules for the text between an element's parentheses: quotes, comments, commas and keywords.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace engine {

bool is_space(char c);
bool is_name_character(char c);
std::string_view trim(std::string_view text);

// The length of the comment or the quoted string that starts the text, or 0 if none does. One that is never
// closed takes the rest.
size_t comment_length(std::string_view text);
size_t quoted_length(std::string_view text);

// The length of the name that starts the text, or 0.
size_t name_length(std::string_view text);

// Splits at commas, and removes comments, outer spaces and an empty last argument.
std::vector<std::string> split_arguments(std::string_view text);

// "RATE 10Mbps" gives its keyword and its value. Other text gives an empty keyword and itself.
std::pair<std::string_view, std::string_view> split_keyword(std::string_view argument);

// The value of one word with its quotes and escapes undone; nothing if the text is not one word.
std::optional<std::string> unquote(std::string_view text);

}  // namespace engine
