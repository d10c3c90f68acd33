// RAND_METHOD is deprecated, but its successor is a whole provider.
#define OPENSSL_SUPPRESS_DEPRECATED

#include "fuzz/native/harness.hh"

#include <openssl/rand.h>

#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "core/hash_index.hh"
#include "core/time.hh"

namespace passgate::fuzz {
namespace {

uint64_t clock_reading = 0;
uint64_t random_state = 0;

int predictable_bytes(unsigned char* out, int size) {
  for (int i = 0; i < size; i++) {
    random_state = random_state * 6364136223846793005 + 1442695040888963407;
    out[i] = random_state >> 56;
  }
  return 1;
}

void fix_chance() {
  static const RAND_METHOD method{nullptr, predictable_bytes, nullptr, nullptr, predictable_bytes, nullptr};
  require(RAND_set_rand_method(&method) == 1, "OpenSSL takes our random numbers");
  mix_secretly(0);  // it draws its secret on first use, which must not depend on the input
}

}  // namespace

std::set<std::string>* reached = nullptr;

std::map<std::string, Target>& targets() {
  static std::map<std::string, Target> table;
  return table;
}

void run_input(Target target, std::string_view input) {
  [[maybe_unused]] static const bool fixed = (fix_chance(), true);
  random_state = 1;
  clock_reading = 1'800'000'000 * kSecond;

  Pieces pieces;
  for (size_t end = 0; (end = input.find(kSeparator)) != std::string_view::npos;) {
    pieces.push_back(input.substr(0, end));
    input.remove_prefix(end + kSeparator.size());
  }
  pieces.push_back(input);
  target(pieces);
}

void fail(std::string_view broken) {
  std::fprintf(stderr, "this does not hold: %.*s\n", static_cast<int>(broken.size()), broken.data());
  std::abort();
}

void note_reached(std::string_view name) {
  if (reached) reached->emplace(name);
}

void advance_clock(uint64_t nanoseconds) { clock_reading += nanoseconds; }

extern "C" int passgate_fuzz_clock(clockid_t, timespec* time) {
  *time = {static_cast<time_t>(clock_reading / kSecond), static_cast<long>(clock_reading % kSecond)};
  return 0;
}

}  // namespace passgate::fuzz
