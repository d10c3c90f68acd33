// Runs the real Suppressor at its planned rate in simulated time, and prints JSON. Every packet is new, so
// each one that is refused is a false positive. bench/replay.py holds the results against the plan.
//
//   passgate-bench-replay [PACKETS=N] [SOURCES=N] [SEED=N] [ReplayFilter's other keywords, such as BLOCKS=N]
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <random>
#include <utility>
#include <vector>

#include "core/net/bytes.hh"
#include "core/replay/suppressor.hh"
#include "core/script.hh"

namespace passgate::replay {
namespace {

struct Options {
  Settings settings;
  uint64_t packets = 100'000'000;
  uint32_t sources = 80'000;
  uint64_t seed = 1;
};

void set_option(Options& options, std::string_view word) {
  auto [name, value] = split_property(word);
  auto number = [value = value](uint64_t low, uint64_t high) {
    return parse_number(value, low, high, "a number");
  };
  Settings& settings = options.settings;
  if (name == "PACKETS")
    options.packets = number(1, 4'000'000'000);
  else if (name == "SOURCES")
    options.sources = number(1, 16'000'000);
  else if (name == "SEED")
    options.seed = number(0, UINT64_MAX);
  else if (name == "RATE")
    settings.rate = number(1, UINT32_MAX);
  else if (name == "JITTER")
    settings.jitter = parse_duration(value);
  else if (name == "DELAY")
    settings.delay = parse_duration(value);
  else if (name == "WINDOW")
    settings.window = number(1, Settings::kMaxWindow);
  else if (name == "FILTERS")
    settings.filters = number(2, Settings::kMaxFilters);
  else if (name == "ROTATION")
    settings.rotation = parse_duration(value);
  else if (name == "BLOCKS")
    settings.blocks = number(1, Settings::kMaxBlocks);
  else if (name == "HASHES")
    settings.hashes = number(1, Settings::kMaxHashes);
  else
    throw InputError(quoted(name) + " is not a setting");
}

// Evenly spaced packets from random sources. Each source has a clock of its own, and each packet a random
// delay.
class Traffic {
 public:
  explicit Traffic(const Options& options) : options_(options), random_(options.seed) {}

  uint64_t now() const { return count_ * kSecond / options_.settings.rate; }

  Packet next() {
    uint32_t as = 1 + random_() % options_.sources;
    uint64_t clock = 1'700'000'000 * kSecond + as * uint64_t{1'234'567} + now();
    uint32_t sequence = (clock - random_() % options_.settings.jitter) / options_.settings.interval;
    Packet packet{{as, 0, 0}, sequence, static_cast<uint32_t>(count_), 1, false, now()};
    count_++;
    return packet;
  }

 private:
  const Options& options_;
  std::mt19937_64 random_;
  uint64_t count_ = 0;
};

struct Results {
  uint64_t false_positives = 0;
  uint64_t otherwise_refused = 0;
  // Nanoseconds
  std::vector<uint32_t> batches;
  std::vector<uint32_t> rotating_batches;
};

Results measure(const Options& options) {
  const Settings& settings = options.settings;
  Block secret{};
  store64(secret.data(), options.seed);
  std::vector<Window> windows(options.sources * Windows::kSlotsPerSource);
  Suppressor suppressor(settings, secret, windows.data(), windows.size());
  Traffic traffic(options);

  Results results;
  uint64_t turn = 0;
  for (uint64_t left = options.packets; left > 0;) {
    // Filters that have never been written would flatter the rate.
    bool warm = turn >= settings.filters - 1;
    size_t count = warm ? std::min<uint64_t>(left, kMaxBatch) : kMaxBatch;
    Packet packets[kMaxBatch];
    Outcome outcomes[kMaxBatch];
    for (size_t i = 0; i < count; i++) packets[i] = traffic.next();

    auto start = std::chrono::steady_clock::now();
    suppressor.check(packets, count, outcomes);
    std::chrono::nanoseconds took = std::chrono::steady_clock::now() - start;

    uint64_t last_turn = std::exchange(turn, packets[count - 1].time / settings.rotation);
    if (!warm) continue;
    left -= count;
    results.batches.push_back(took.count());
    if (turn != last_turn) results.rotating_batches.push_back(took.count());
    for (size_t i = 0; i < count; i++) {
      results.false_positives += outcomes[i] == Outcome::duplicate;
      results.otherwise_refused += outcomes[i] == Outcome::stale || outcomes[i] == Outcome::table_full;
    }
  }
  return results;
}

void print_times(const char* name, std::vector<uint32_t>& times) {
  std::sort(times.begin(), times.end());
  auto at = [&](size_t per_mille) {
    return times.empty() ? 0 : times[(times.size() - 1) * per_mille / 1000];
  };
  std::printf(R"(, "%s": {"count": %zu, "median_ns": %u, "p999_ns": %u, "max_ns": %u})", name, times.size(),
              at(500), at(999), at(1000));
}

void run(const Words& words) {
  Options options;
  for (std::string_view word : words) set_option(options, word);
  options.settings.check();
  Results results = measure(options);
  std::printf(R"({"packets": %ju, "false_positives": %ju, "otherwise_refused": %ju, "batch_size": %zu)",
              uintmax_t{options.packets}, uintmax_t{results.false_positives},
              uintmax_t{results.otherwise_refused}, kMaxBatch);
  print_times("batches", results.batches);
  print_times("rotating_batches", results.rotating_batches);
  std::puts("}");
}

}  // namespace
}  // namespace passgate::replay

int main(int count, char** arguments) {
  try {
    passgate::replay::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "passgate-bench-replay: %s\n", error.what());
    return 2;
  }
}
