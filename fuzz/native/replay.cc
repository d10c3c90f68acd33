// Runs inputs through a target without libFuzzer, and prints what they reached.
#include <fstream>
#include <iostream>
#include <iterator>

#include "fuzz/native/harness.hh"

int main(int count, char** words) {
  using namespace passgate::fuzz;
  auto target = count > 1 ? targets().find(words[1]) : targets().end();
  if (target == targets().end()) {
    std::cerr << "Usage: fuzz_replay TARGET FILE...\nExample: fuzz_replay router crash-0123\n";
    return 2;
  }
  std::set<std::string> names;
  reached = &names;
  for (int i = 2; i < count; i++) {
    std::ifstream file(words[i], std::ios::binary);
    if (!file) {
      std::cerr << words[i] << ": cannot be read\n";
      return 2;
    }
    run_input(target->second, std::string(std::istreambuf_iterator<char>(file), {}));
  }
  for (const std::string& name : names) std::cout << name << '\n';
  return 0;
}
