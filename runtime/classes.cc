#include "runtime/classes.hh"

#include <map>

namespace engine {
namespace {

// Made on first use, because classes are exported before main, in no fixed order.
std::map<std::string, ElementClass>& classes() {
  static std::map<std::string, ElementClass> table;
  return table;
}

}  // namespace

bool export_class(const char* name, Element* (*make)(), bool in_package) noexcept {
  return classes().emplace(name, ElementClass{make, in_package}).second;
}

const ElementClass* find_class(const std::string& name) {
  auto found = classes().find(name);
  return found == classes().end() ? nullptr : &found->second;
}

}  // namespace engine
