// What every fuzz target shares. An input is a list of pieces with kSeparator between them, so that a
// mutation which changes one piece's length leaves the others whole. seeds.py writes the same format.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <vector>

namespace passgate::fuzz {

inline constexpr std::string_view kSeparator = "=8<=";

using Pieces = std::vector<std::string_view>;  // at least one
using Target = void (*)(const Pieces& input);

// The targets in this program, by name. Each adds itself before main.
std::map<std::string, Target>& targets();
inline bool add_target(const char* name, Target target) noexcept {
  return targets().emplace(name, target).second;
}

// Resets the clock and the random numbers first, so that an input always does the same.
void run_input(Target target, std::string_view input);

// Ends the program, which makes the input a finding.
[[noreturn]] void fail(std::string_view broken);
inline void require(bool holds, std::string_view promise) {
  if (!holds) fail(promise);
}

// What the inputs have got to, such as a reason or a handler. Only the replaying program keeps it.
void note_reached(std::string_view name);
extern std::set<std::string>* reached;

// The engine's clock stands still but for this. Without libFuzzer, the engine has the system's.
void advance_clock(uint64_t nanoseconds);

}  // namespace passgate::fuzz
