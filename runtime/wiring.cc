#include "runtime/wiring.hh"

#include <algorithm>
#include <array>
#include <climits>

namespace engine {
namespace {

enum Side { kInput, kOutput };
constexpr std::array<const char*, 2> kSideNames = {"input", "output"};

constexpr char kPush = 'h';
constexpr char kPull = 'l';
constexpr char kAgnostic = 'a';

struct PortUse {
  char mode = kAgnostic;
  int connections = 0;
};

// One side of a code such as "1/1-2". A code without a slash holds for both.
std::string side_of(const std::string& code, Side side) {
  size_t slash = code.find('/');
  if (slash == std::string::npos) return code;
  return side == kInput ? code.substr(0, slash) : code.substr(slash + 1);
}

std::pair<int, int> parse_range(const std::string& range) {
  size_t dash = range.find('-');
  int low = dash == 0 ? 0 : std::stoi(range);
  if (dash == std::string::npos) return {low, low};
  return {low, dash + 1 == range.size() ? INT_MAX : std::stoi(range.substr(dash + 1))};
}

class Wiring {
 public:
  Wiring(const Graph& graph, const std::vector<std::unique_ptr<Element>>& elements)
      : graph_(graph), elements_(elements), ports_(elements.size()) {}

  std::vector<bool> check() {
    for (const Connection& connection : graph_.connections) {
      add_use(connection.from, kOutput, connection.place);
      add_use(connection.to, kInput, connection.place);
    }
    for_each_side(&Wiring::check_all_used);
    while (spread_along_connections() || spread_through_elements()) {
    }
    for_each_side(&Wiring::check_single_peers);
    check_no_pull_loop();

    std::vector<bool> pull;
    pull.reserve(graph_.connections.size());
    for (const Connection& connection : graph_.connections)
      pull.push_back(use(connection.to, kInput).mode == kPull);
    return pull;
  }

 private:
  PortUse& use(const Endpoint& end, Side side) { return ports_[end.element][side][end.port]; }

  void for_each_side(void (Wiring::*check)(size_t, Side)) {
    for (size_t element = 0; element < elements_.size(); element++) {
      for (Side side : {kInput, kOutput}) (this->*check)(element, side);
    }
  }

  std::string describe(const Endpoint& end, Side side, char mode = kAgnostic) const {
    const Graph::Node& node = graph_.nodes[end.element];
    const char* kind = mode == kPush ? "push " : mode == kPull ? "pull " : "";
    return "'" + node.name + " :: " + node.class_name + "' " + kind + kSideNames[side] + " " +
           std::to_string(end.port);
  }

  void add_use(const Endpoint& end, Side side, const std::string& place) {
    const Element& element = *elements_[end.element];
    if (end.port >= parse_range(side_of(element.port_count(), side)).second) {
      throw ConfigError(place, describe(end, side) + " does not exist");
    }
    std::vector<PortUse>& ports = ports_[end.element][side];
    ports.resize(std::max<size_t>(ports.size(), end.port + 1));
    std::string modes = side_of(element.processing(), side);
    ports[end.port].mode = modes[std::min<size_t>(end.port, modes.size() - 1)];
    ports[end.port].connections++;
  }

  void check_all_used(size_t element, Side side) {
    std::vector<PortUse>& ports = ports_[element][side];
    size_t fewest = parse_range(side_of(elements_[element]->port_count(), side)).first;
    ports.resize(std::max(ports.size(), fewest));
    for (int port = 0; port < static_cast<int>(ports.size()); port++) {
      if (ports[port].connections) continue;
      throw ConfigError(graph_.nodes[element].place, describe({element, port}, side) + " unused");
    }
  }

  bool spread_along_connections() {
    bool changed = false;
    for (const auto& [from, to, place] : graph_.connections) {
      char& out = use(from, kOutput).mode;
      char& in = use(to, kInput).mode;
      if (out == in) continue;
      if (out != kAgnostic && in != kAgnostic) {
        throw ConfigError(place, describe(from, kOutput, out) + " connected to " + describe(to, kInput, in));
      }
      out = in = out == kAgnostic ? in : out;
      changed = true;
    }
    return changed;
  }

  // An element that is agnostic on both sides passes packets straight on, so its two sides must agree.
  bool spread_through_elements() {
    for (size_t i = 0; i < elements_.size(); i++) {
      auto& [inputs, outputs] = ports_[i];
      if (inputs.empty() || outputs.empty() || std::string_view(elements_[i]->flow_code()) == "x/y") continue;
      std::string modes = elements_[i]->processing();
      if (side_of(modes, kInput)[0] != kAgnostic || side_of(modes, kOutput)[0] != kAgnostic) continue;
      char& in = inputs[0].mode;
      char& out = outputs[0].mode;
      if (in == out) continue;
      if (in != kAgnostic && out != kAgnostic) {
        throw ConfigError(graph_.nodes[i].place,
                          describe({i, 0}, kInput, in) + " leads to " + describe({i, 0}, kOutput, out));
      }
      in = out = in == kAgnostic ? out : in;
      return true;
    }
    return false;
  }

  // The side that starts a transfer must know which element to call. What is still agnostic is push.
  void check_single_peers(size_t element, Side side) {
    for (int port = 0; port < static_cast<int>(ports_[element][side].size()); port++) {
      const PortUse& port_use = use({element, port}, side);
      bool pull = port_use.mode == kPull;
      if (port_use.connections == 1 || pull != (side == kInput)) continue;
      throw ConfigError(graph_.nodes[element].place,
                        "illegal reuse of " + describe({element, port}, side, pull ? kPull : kPush));
    }
  }

  // A pull that went round would never return. This sets aside each element whose sources are all set aside.
  void check_no_pull_loop() {
    std::vector<std::vector<size_t>> pullers(elements_.size());
    std::vector<size_t> sources(elements_.size()), ready;
    for (const auto& [from, to, place] : graph_.connections) {
      if (use(to, kInput).mode != kPull || std::string_view(elements_[to.element]->flow_code()) == "x/y")
        continue;
      pullers[from.element].push_back(to.element);
      sources[to.element]++;
    }
    for (size_t i = 0; i < sources.size(); i++) {
      if (sources[i] == 0) ready.push_back(i);
    }
    for (size_t at = 0; at < ready.size(); at++) {
      for (size_t puller : pullers[ready[at]]) {
        if (--sources[puller] == 0) ready.push_back(puller);
      }
    }
    for (size_t i = 0; i < sources.size(); i++) {
      if (sources[i])
        throw ConfigError(graph_.nodes[i].place, "'" + graph_.nodes[i].name + "' pulls from a loop");
    }
  }

  const Graph& graph_;
  const std::vector<std::unique_ptr<Element>>& elements_;
  std::vector<std::array<std::vector<PortUse>, 2>> ports_;
};

}  // namespace

std::vector<bool> check_wiring(const Graph& graph, const std::vector<std::unique_ptr<Element>>& elements) {
  return Wiring(graph, elements).check();
}

}  // namespace engine
