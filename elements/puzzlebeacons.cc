#include <click/config.h>
#include "puzzlebeacons.hh"

#include <click/timestamp.hh>

#include <cstdio>

#include "arguments.hh"

CLICK_DECLS

using passgate::puzzles::Beacons;

Beacons PuzzleBeacons::held() const {
  std::lock_guard lock(lock_);
  return beacons_;
}

void PuzzleBeacons::add_handlers() {
  add_write_handler("set", [](const String& text, Element* element, void*, ErrorHandler* errh) {
    auto& self = *static_cast<PuzzleBeacons*>(element);
    std::lock_guard lock(self.lock_);
    return attempt(errh, [&] { self.beacons_.set(to_view(text), Timestamp::now_steady().nsecval()); });
  });
  add_read_handler("current", [](Element* element, void*) {
    Beacons beacons = static_cast<PuzzleBeacons*>(element)->held();
    char text[9] = "none";
    if (const auto* beacon = beacons.current(Timestamp::now_steady().nsecval())) {
      std::snprintf(text, sizeof text, "%08x", Beacons::epoch_of(*beacon));
    }
    return to_click(text);
  });
}

CLICK_ENDDECLS
EXPORT_ELEMENT(PuzzleBeacons)
