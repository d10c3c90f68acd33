// Comes before every source of the Click package. Click's own build finds EXPORT_ELEMENT lines with a script;
// here each of them registers its class as the package is loaded.
#pragma once

#include <click/config.h>
#include <click/element.hh>
#include <click/package.hh>

#undef EXPORT_ELEMENT
#define EXPORT_ELEMENT(Class)                                \
  static const int exported##Class = click_add_element_type( \
      #Class, [](uintptr_t) -> Element* { return new Class; }, 0);
