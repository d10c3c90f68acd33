// A config with its compound elements and variables expanded: all that the router needs to know of it.
#pragma once

#include <map>
#include <stdexcept>
#include <string>
#include <vector>

namespace engine {

// A mistake that the user can put right. The place is "FILE:LINE".
struct ConfigError : std::runtime_error {
  ConfigError(const std::string& place, const std::string& cause)
      : std::runtime_error(place + ": " + cause) {}
};

struct Endpoint {
  size_t element;
  int port;
};

struct Connection {
  Endpoint from;
  Endpoint to;
  std::string place;
};

struct Graph {
  struct Node {
    std::string name;
    std::string class_name;
    std::vector<std::string> arguments;
    std::string place;
  };
  std::vector<Node> nodes;
  std::vector<Connection> connections;
};

using Definitions = std::map<std::string, std::string>;

// Reads a config file. The overrides replace its global definitions. Throws ConfigError.
Graph load_graph(const std::string& path, const Definitions& overrides);

}  // namespace engine
