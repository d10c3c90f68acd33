// Times the core and its peers on one thread, and prints JSON for `passgate bench`.
//
//   passgate-bench-packets [quick] [weigh] [PACKETS=N] [ROUNDS=N] [PER_MILLE=N] [ONLY=ROW,ROW] [WRITE=DIR]
//
// PER_MILLE scales the tables. With WRITE it saves the workload, and with `weigh` it measures the DNS guard's
// memory. Both time nothing.
#include <cstdio>
#include <ctime>

#include "bench/packets/files.hh"
#include "bench/packets/internet.hh"
#include "core/script.hh"
#include "core/time.hh"

namespace passgate::bench {
namespace {

struct Options {
  bool quick = false;
  bool weigh = false;
  size_t packets = 1 << 21;
  size_t rounds = 9;
  size_t per_mille = 1000;
  Words only;
  std::string directory;
};

void set_option(Options& options, std::string_view word) {
  auto [name, value] = split_property(word);
  if (word == "quick") {
    options.quick = true;
  } else if (word == "weigh") {
    options.weigh = true;
  } else if (name == "PACKETS") {
    options.packets = parse_number(value, 1024, 1 << 26, "a number of packets");
  } else if (name == "ROUNDS") {
    options.rounds = parse_number(value, 1, 1000, "a number of rounds");
  } else if (name == "PER_MILLE") {
    options.per_mille = parse_number(value, 1, 2000, "a scale");
  } else if (name == "ONLY") {
    options.only = split(value, ",");
  } else if (name == "WRITE") {
    options.directory = value;
  } else {
    throw InputError(quoted(name) + " is not a setting");
  }
}

// The thread's own time, so that other work on the machine counts only through the caches.
uint64_t cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

double time_round(const Case& timed) {
  try {
    timed.prepare();
    uint64_t start = cpu_time();
    size_t packets = timed.run();
    uint64_t took = cpu_time() - start;
    timed.check();
    return static_cast<double>(took) / static_cast<double>(packets);
  } catch (const std::exception& error) {
    throw std::runtime_error(timed.name + ": " + error.what());
  }
}

void run(const Words& words) {
  Options options;
  for (std::string_view word : words) set_option(options, word);
  Internet internet(static_cast<double>(options.per_mille) / 1000);
  Packets packets(options.packets);
  if (!options.directory.empty()) return write_workload(internet, packets, options.directory);

  Bench bench{options.quick, internet, packets, {}};
  if (options.weigh) {
    std::puts(weigh_guard(bench).c_str());
    return;
  }
  add_peers(bench);
  add_passport(bench);
  add_fpac(bench);
  add_piskes(bench);
  std::vector<const Case*> cases;
  for (const Case& offered : bench.cases) {
    if (options.only.empty() || std::count(options.only.begin(), options.only.end(), offered.name))
      cases.push_back(&offered);
  }

  // Each round takes every case in turn, so that a slow spell of the machine falls on all alike.
  std::vector<std::string> times(cases.size());
  for (size_t round = 0; round < options.rounds; round++) {
    for (size_t i = 0; i < cases.size(); i++)
      times[i].append(round ? ", " : "").append(std::to_string(time_round(*cases[i])));
  }
  std::printf("{");
  for (size_t i = 0; i < cases.size(); i++)
    std::printf("%s\n\"%s\": [%s]", i ? "," : "", cases[i]->name.c_str(), times[i].c_str());
  std::puts("}");
}

}  // namespace
}  // namespace passgate::bench

int main(int count, char** arguments) {
  try {
    passgate::bench::run({arguments + 1, arguments + count});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "passgate-bench-packets: %s\n", error.what());
    return 2;
  }
}
