// The builtin engine's side of Click's element API. These headers declare only what Passgate's elements use,
// under Click's names and with Click's meaning, so that the same sources compile for every engine.
#pragma once

#define CLICK_USERLEVEL 1
#define HAVE_BATCH 1

#define CLICK_DECLS
#define CLICK_ENDDECLS
#define ELEMENT_REQUIRES(...)
#define ELEMENT_PROVIDES(...)

// The build defines this for elements/, whose classes a config sees only after require(passgate).
#ifndef PASSGATE_PACKAGE
#define PASSGATE_PACKAGE 0
#endif

class Element;

namespace engine {
bool export_class(const char* name, Element* (*make)(), bool in_package) noexcept;
}

#define EXPORT_ELEMENT(Class)                               \
  static const bool exported##Class = engine::export_class( \
      #Class, []() -> Element* { return new (Class); }, PASSGATE_PACKAGE);
