// The Click language, every element's arguments, and the files that they name: libraries, captures, tables,
// the link layer's keys and certificates, and stored state.
//
// The first piece is a config. Each other one is a file's name, a newline, and its contents.
#include <algorithm>

#include "core/time.hh"
#include "fuzz/native/harness.hh"
#include "fuzz/native/sandbox.hh"
#include "runtime/language/text.hh"
#include "runtime/push_loops.hh"
#include "runtime/router.hh"

namespace passgate::fuzz::click {
namespace {

using engine::Graph;

constexpr size_t kMostBuilt = 100;  // elements
constexpr size_t kMostRun = 16;     // connections, each of which may double the packets
constexpr int kTurns = 3;

// The parser opens libraries itself, so this comes before it, and takes only names that are plainly written.
bool requires_only_inside(std::string_view text) {
  constexpr std::string_view kKeyword = "library";
  for (size_t at = 0; (at = text.find(kKeyword)) != std::string_view::npos;) {
    text.remove_prefix(at + kKeyword.size());
    size_t end = text.find_first_not_of(" -.0123456789_abcdefghijklmnopqrstuvwxyz");
    if (!stays_inside(text.substr(0, end))) return false;
    if (end != std::string_view::npos && text[end] != ')' && text[end] != ',') return false;
  }
  return true;
}

bool may_build(const Graph& graph) {
  bool may = graph.nodes.size() <= kMostBuilt;
  for (const Graph::Node& node : graph.nodes) {
    for (const std::string& argument : node.arguments) {
      engine::unquote(engine::split_keyword(argument).second);  // escapes are fuzzed only here
      may &= stays_inside(argument);
    }
  }
  return may;
}

// A loop may double its packets on every round.
bool has_loop(const Graph& graph) {
  std::vector<bool> closers = engine::find_loop_closers(graph, std::vector<bool>(graph.connections.size()));
  return std::count(closers.begin(), closers.end(), true) > 0;
}

void require_counted_once(engine::Router& router, const std::string& element) {
  String count, verdicts;
  if (router.call(element + ".verdicts", Handler::f_read, verdicts) != engine::Status::ok) return;
  router.call(element + ".count", Handler::f_read, count);
  uint64_t sum = 0;
  for (const char* at = verdicts.c_str(); (at = std::strchr(at, ' '));)
    sum += std::strtoull(++at, nullptr, 10);
  require(std::to_string(sum) == count.str(), "the verdicts add up to the count");
  if (sum) note_reached("packets");
}

void build_and_run(const Graph& graph) {
  engine::Router router(graph);
  note_reached("started");
  if (graph.connections.size() > kMostRun || has_loop(graph)) return;
  int turns = 0;
  router.loop().add_source([&] {
    advance_clock(kSecond);
    if (++turns == kTurns) router.loop().stop();
    return true;
  });
  router.loop().run();
  for (const Graph::Node& node : graph.nodes) {
    require_counted_once(router, node.name);
    note_reached(node.class_name);
  }
}

void run(const Pieces& input) {
  Sandbox sandbox;
  for (size_t i = 0; i < input.size(); i++) {
    size_t end = std::min(input[i].find('\n'), input[i].size());
    std::string name(i == 0 ? "config" : input[i].substr(0, end));
    std::string_view contents = i == 0 ? input[i] : input[i].substr(std::min(end + 1, input[i].size()));
    if (!requires_only_inside(contents)) return;
    Sandbox::write_file(name, contents);
  }
  try {
    Graph graph = engine::load_graph("config", {});
    may_build(graph) ? build_and_run(graph) : note_reached("not built");
  } catch (const engine::ConfigError& error) {
    std::string_view message = error.what();
    require(message.size() > 2 && message.substr(message.size() - 2) != ": ", "a refusal names its cause");
    note_reached(message.find("No such device") == std::string_view::npos ? "refused" : "no device");
  } catch (const std::bad_alloc&) {
    note_reached("no memory");  // the sandbox's limit
  }
}

const bool added = add_target("click", run);

}  // namespace
}  // namespace passgate::fuzz::click
