// The builtin engine's command line, which is a subset of Click's.
#include <poll.h>
#include <sys/signalfd.h>
#include <algorithm>
#include <csignal>
#include <iostream>

#include "runtime/descriptor.hh"
#include "runtime/language/text.hh"
#include "runtime/router.hh"

namespace engine {
namespace {

constexpr const char* kUsage =
    "Usage: passgate-engine [-q] [-h ELEMENT.HANDLER]... [-f] CONFIG [NAME=VALUE]...\n"
    "Runs a Click config until it stops, or until SIGINT or SIGTERM.\n"
    "  -q  only load the config\n"
    "  -h  print a handler at exit\n"
    "Example: passgate-engine count.click IN=capture.pcap -h total.count\n";

struct Options {
  std::string config;
  Definitions variables;
  std::vector<std::string> handlers;
  bool only_load = false;
};

Options parse_options(const std::vector<std::string>& words) {
  auto mistake = [](const std::string& cause) {
    return ConfigError("passgate-engine", cause + "; try --help");
  };
  Options options;
  for (size_t i = 0; i < words.size(); i++) {
    const std::string& word = words[i];
    std::string name(word.begin(), std::find_if_not(word.begin(), word.end(), is_name_character));
    bool has_next = i + 1 < words.size();
    if (word == "-q") {
      options.only_load = true;
    } else if (word == "-h" && has_next) {
      options.handlers.push_back(words[++i]);
    } else if (!name.empty() && word[name.size()] == '=') {
      if (!options.variables.emplace(name, word.substr(name.size() + 1)).second)
        throw mistake(name + " is given twice");
    } else if (options.config.empty() && (word[0] != '-' || (word == "-f" && has_next))) {
      options.config = word == "-f" ? words[++i] : word;
    } else {
      throw mistake("unexpected '" + word + "'");
    }
  }
  if (options.config.empty()) throw mistake("no config");
  return options;
}

// The signals arrive through a descriptor, so that none is lost between a check and the sleep after it.
void run_until_signal(Loop& loop) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  sigprocmask(SIG_BLOCK, &signals, nullptr);
  Descriptor arrivals(signalfd(-1, &signals, SFD_CLOEXEC));
  loop.watch(arrivals, POLLIN, [&loop] { loop.stop(); });
  loop.run();
}

void print_handlers(Router& router, const Options& options) {
  bool headings = options.handlers.size() > 1;
  for (const std::string& name : options.handlers) {
    String value;
    if (router.call(name, Handler::f_read, value) != Status::ok)
      throw ConfigError(options.config, value.str());
    if (headings) std::cout << name << ":\n";
    std::cout << value.str();
    if (!value.empty() && value.str().back() != '\n') std::cout << '\n';
    if (headings) std::cout << '\n';
  }
}

void run(const Options& options) {
  Graph graph = load_graph(options.config, options.variables);
  bool empty = graph.nodes.empty();
  if (empty) std::cerr << "warning: " << options.config << " has no elements\n";
  Router router(std::move(graph));
  if (!options.only_load && !empty) run_until_signal(router.loop());
  print_handlers(router, options);
  router.clean_up();
  if (!router.failure().empty()) throw std::runtime_error(router.failure());
}

}  // namespace
}  // namespace engine

int main(int count, char** words) {
  std::signal(SIGPIPE, SIG_IGN);
  try {
    if (count == 2 && std::string_view(words[1]) == "--help") {
      std::cout << engine::kUsage;
    } else {
      engine::run(engine::parse_options({words + 1, words + count}));
    }
    return 0;
  } catch (const std::bad_alloc&) {
    std::cerr << "passgate-engine: there is too little memory\n";
    return 1;
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
