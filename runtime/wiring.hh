// Checks a graph's connections by Click's rules, and settles which are push and which are pull.
#pragma once

#include <click/element.hh>
#include <memory>

#include "runtime/language/graph.hh"

namespace engine {

// For each connection of the graph, whether it is pull. Throws ConfigError.
std::vector<bool> check_wiring(const Graph& graph, const std::vector<std::unique_ptr<Element>>& elements);

}  // namespace engine
