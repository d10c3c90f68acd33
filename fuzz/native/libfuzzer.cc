// libFuzzer's way into the one target of a program.
#include <filesystem>

#include "fuzz/native/harness.hh"

// Some targets work in a directory of their own, so the place for findings must be an absolute path.
extern "C" int LLVMFuzzerInitialize(int* count, char*** words) {
  constexpr std::string_view kFlag = "-artifact_prefix=";
  static std::vector<char*> all(*words, *words + *count);
  std::string prefix = "./";
  for (std::string_view word : all) {
    if (word.substr(0, kFlag.size()) == kFlag && word != kFlag) prefix = word.substr(kFlag.size());
  }
  static std::string flag = std::string(kFlag) + std::filesystem::absolute(prefix).string();
  all.insert(all.end(), {flag.data(), nullptr});
  *count += 1;
  *words = all.data();
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace passgate::fuzz;
  run_input(targets().begin()->second, {reinterpret_cast<const char*>(data), size});
  return 0;
}
