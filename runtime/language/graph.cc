// Expands compound elements and variables.
#include "runtime/language/graph.hh"

#include <algorithm>
#include <set>

#include "runtime/language/limits.hh"
#include "runtime/language/parser.hh"
#include "runtime/language/text.hh"
#include "runtime/language/variables.hh"

namespace engine {
namespace {

// Gives each of a compound's parameters its argument. All are mandatory.
Definitions bind_arguments(const Scope::Declaration& use, const std::vector<std::string>& arguments) {
  auto mismatch = [&](const std::string& cause) {
    return ConfigError(use.place, use.name + " :: " + use.class_name + ": " + cause);
  };
  const std::vector<Scope::Parameter>& parameters = use.body->parameters;
  bool has_rest = !parameters.empty() && parameters.back().keyword == "__REST__";
  Definitions values;
  std::string rest;
  for (size_t i = 0; i < arguments.size(); i++) {
    auto [keyword, value] = split_keyword(arguments[i]);
    auto named = std::find_if(parameters.begin(), parameters.end(), [word = keyword](const auto& parameter) {
      return !word.empty() && parameter.keyword == word;
    });
    if (i < parameters.size() && parameters[i].keyword.empty()) {
      if (named != parameters.end())
        throw mismatch("$" + parameters[i].variable + ": required argument missing");
      values[parameters[i].variable] = arguments[i];
    } else if (named != parameters.end()) {
      values[named->variable] = value;
    } else if (has_rest) {
      rest += (rest.empty() ? "" : ", ") + arguments[i];
    } else {
      throw mismatch(keyword.empty() ? "too many arguments" : std::string(keyword) + ": unknown argument");
    }
  }
  if (has_rest) values[parameters.back().variable] = rest;
  for (const auto& [keyword, variable] : parameters) {
    if (!values.count(variable)) {
      throw mismatch((keyword.empty() ? "$" + variable : keyword) + ": required argument missing");
    }
  }
  return values;
}

// The ports of `element` that a scope's connections use, on the given side of the arrow.
std::set<int> ports_used(const Scope& scope, Endpoint Connection::*side, size_t element) {
  std::set<int> ports;
  for (const Connection& connection : scope.connections) {
    if ((connection.*side).element == element) ports.insert((connection.*side).port);
  }
  return ports;
}

void check_ports(const Scope::Declaration& use, const char* side, const std::set<int>& outside,
                 const std::set<int>& inside) {
  int last = std::max(outside.empty() ? -1 : *outside.rbegin(), inside.empty() ? -1 : *inside.rbegin());
  for (int port = 0; port <= last; port++) {
    if (inside.count(port) && outside.count(port)) continue;
    throw ConfigError(use.place, "'" + use.name + " :: " + use.class_name + "' " + side + " " +
                                     std::to_string(port) +
                                     (inside.count(port) ? " unused" : " does not exist"));
  }
}

// First every compound becomes a junction for its inputs and one for its outputs, each of which passes port N
// on to port N. Then connections are followed through the junctions.
class Flattener {
 public:
  Graph flatten(const Scope& file, const Definitions& overrides) {
    Variables globals{overrides};
    globals.values.insert(file.definitions.begin(), file.definitions.end());
    expand(file, globals, "", {});
    for (const Connection& wire : wires_) onward_[key_of(wire.from)].push_back(&wire);
    for (const Connection& wire : wires_) {
      if (wire.from.element < kFirstJunction) follow(wire.from, wire, 0);
    }
    return std::move(graph_);
  }

 private:
  static constexpr size_t kFirstJunction = size_t{1} << 30;

  // Where connections into an element end, and where those out of it start.
  struct Ends {
    size_t in;
    size_t out;
  };

  using Key = std::pair<size_t, int>;
  static Key key_of(const Endpoint& end) { return {end.element, end.port}; }

  std::vector<std::string> arguments_of(const Scope::Declaration& element, const Variables& variables) {
    std::string text = variables.expand(element.arguments, element.place, limits_.text);
    limits_.text.take(sizeof(std::string) * std::count(text.begin(), text.end(), ','), element.place);
    return split_arguments(text);
  }

  void expand(const Scope& scope, const Variables& variables, const std::string& prefix,
              std::vector<Ends> ends) {
    active_[&scope] = &variables;
    for (size_t i = ends.size(); i < scope.elements.size(); i++) {
      const Scope::Declaration& element = scope.elements[i];
      limits_.elements.take(1, element.place);
      limits_.text.take(prefix.size() + element.name.size(), element.place);
      std::vector<std::string> arguments = arguments_of(element, variables);
      if (!element.body) {
        ends.push_back({graph_.nodes.size(), graph_.nodes.size()});
        graph_.nodes.push_back({prefix + element.name, element.class_name, arguments, element.place});
        continue;
      }
      const Scope& body = *element.body;
      // Scoping is lexical: the body sees the variables of the place where it was written.
      Variables inner{bind_arguments(element, arguments), active_.at(body.outer)};
      for (const auto& [name, value] : body.definitions)
        limits_.text.take(sizeof(Definitions::value_type) + name.size() + value.size(), element.place);
      for (const Scope::Parameter& parameter : body.parameters)
        limits_.text.take(parameter.variable.size(), element.place);
      inner.values.insert(body.definitions.begin(), body.definitions.end());
      check_ports(element, "input", ports_used(scope, &Connection::to, i),
                  ports_used(body, &Connection::from, Scope::kInput));
      check_ports(element, "output", ports_used(scope, &Connection::from, i),
                  ports_used(body, &Connection::to, Scope::kOutput));
      size_t in = next_junction_++;
      size_t out = next_junction_++;
      ends.push_back({in, out});
      expand(body, inner, prefix + element.name + "/", {{in, in}, {out, out}});
    }
    for (const auto& [from, to, place] : scope.connections) {
      limits_.connections.take(1, place);
      limits_.text.take(place.size(), place);
      wires_.push_back({{ends[from.element].out, from.port}, {ends[to.element].in, to.port}, place});
    }
    active_.erase(&scope);
  }

  void follow(const Endpoint& source, const Connection& wire, size_t hops) {
    if (hops > Limits::kPassages) {
      throw ConfigError(wire.place, "connections form a loop with no element in it, or pass over " +
                                        std::to_string(Limits::kPassages) + " ports of compounds");
    }
    if (wire.to.element >= kFirstJunction) {
      for (const Connection* onward : onward_[key_of(wire.to)]) {
        limits_.passages.take(1, wire.place);
        follow(source, *onward, hops + 1);
      }
    } else if (joined_.emplace(key_of(source), key_of(wire.to)).second) {
      joined_limits_.connections.take(1, wire.place);
      limits_.text.take(wire.place.size(), wire.place);
      graph_.connections.push_back({source, wire.to, wire.place});
    }
  }

  Graph graph_;
  Limits limits_;
  Limits joined_limits_;  // a compound can join each of its sources to each of its targets
  std::vector<Connection> wires_;
  std::map<Key, std::vector<const Connection*>> onward_;  // the wires, by their start
  std::set<std::pair<Key, Key>> joined_;
  std::map<const Scope*, const Variables*> active_;
  size_t next_junction_ = kFirstJunction;
};

}  // namespace

Graph load_graph(const std::string& path, const Definitions& overrides) {
  return Flattener().flatten(*parse_file(path), overrides);
}

}  // namespace engine
