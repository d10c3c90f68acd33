#include "core/script.hh"

#include <algorithm>
#include <string>

namespace passgate {
namespace {

constexpr uint32_t kLanguageVersion = 1;

void check_version(std::string_view word) {
  uint64_t version = parse_number(word, 1, UINT32_MAX, "a version");
  if (version != kLanguageVersion)
    throw InputError("version " + std::to_string(version) + " is newer than this release can read");
}

}  // namespace

void run_script(std::string_view text, const RunCommand& run) {
  for (size_t number = 1; !text.empty(); number++) {
    std::string_view line = text.substr(0, text.find('\n'));
    text.remove_prefix(std::min(line.size() + 1, text.size()));
    Words words = split(line.substr(0, line.find('#')));
    if (words.empty()) continue;
    std::string_view command = words.front();
    words.erase(words.begin());
    try {
      if (command == "version") {
        check_version(only_argument(command, words));
      } else {
        run(command, words);
      }
    } catch (const InputError& error) {
      throw LineError(number, error.what());
    }
  }
}

std::string_view only_argument(std::string_view command, const Words& arguments) {
  if (arguments.size() != 1) throw InputError(quoted(command) + " takes one argument");
  return arguments[0];
}

void check_clear(const Words& arguments, bool is_first_change) {
  if (!arguments.empty()) throw InputError("'clear' takes no argument");
  if (!is_first_change) throw InputError("'clear' must be the first change");
}

void check_room(size_t used, size_t limit, const char* what) {
  if (used >= limit) throw InputError("the table is limited to " + std::to_string(limit) + " " + what);
}

std::pair<std::string_view, std::string_view> split_property(std::string_view word) {
  size_t equals = word.find('=');
  return {word.substr(0, equals), equals == std::string_view::npos ? "" : word.substr(equals + 1)};
}

Block parse_key(std::string_view name, std::string_view hex) {
  Block key;
  if (!parse_hex(hex, key.data(), key.size()))
    throw InputError(quoted(name) + " needs 32 hexadecimal digits");
  return key;
}

}  // namespace passgate
