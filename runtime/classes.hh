// The element classes that EXPORT_ELEMENT has made known.
#pragma once

#include <click/config.h>
#include <string>

namespace engine {

struct ElementClass {
  Element* (*make)();
  bool in_package;
};

const ElementClass* find_class(const std::string& name);

}  // namespace engine
