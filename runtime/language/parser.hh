#pragma once

#include <memory>

#include "runtime/language/graph.hh"

namespace engine {

// A file, or the body of a compound element, as it is written.
struct Scope {
  // A compound's first two elements stand for its own ports.
  static constexpr size_t kInput = 0;
  static constexpr size_t kOutput = 1;

  struct Declaration {
    std::string name;
    std::string class_name;
    std::shared_ptr<const Scope> body;  // null unless the class is a compound
    std::string arguments;
    std::string place;
  };

  struct Parameter {
    std::string keyword;  // empty for a positional one
    std::string variable;
  };

  const Scope* outer = nullptr;
  size_t depth = 0;  // of the compounds that it uses, and they in turn
  std::vector<Parameter> parameters;
  Definitions definitions;
  std::map<std::string, std::shared_ptr<const Scope>> classes;
  std::vector<Declaration> elements;
  std::vector<Connection> connections;
};

// Throws ConfigError.
std::unique_ptr<Scope> parse_file(const std::string& path);

}  // namespace engine
