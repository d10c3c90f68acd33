// What the table languages share: a command on each line, comments, and a version.
#pragma once

#include <cstring>
#include <functional>
#include <string_view>
#include <utility>

#include "core/crypto/block.hh"
#include "core/text.hh"

namespace passgate {

using RunCommand = std::function<void(std::string_view command, const Words& arguments)>;

struct LineError : InputError {
  LineError(size_t number, const std::string& cause)
      : InputError("line " + std::to_string(number) + ": " + cause), line(number) {}

  // The same error, in a text that has more lines in front.
  LineError after(size_t lines) const { return {lines + line, std::strchr(what(), ':') + 2}; }

  size_t line;
};

// Calls `run` for each line but those of `version`. An InputError becomes a LineError.
void run_script(std::string_view text, const RunCommand& run);

std::string_view only_argument(std::string_view command, const Words& arguments);
void check_clear(const Words& arguments, bool is_first_change);
void check_room(size_t used, size_t limit, const char* what);

// The sides of NAME=VALUE. Without the sign, the word is a name.
std::pair<std::string_view, std::string_view> split_property(std::string_view word);
Block parse_key(std::string_view name, std::string_view hex);

}  // namespace passgate
