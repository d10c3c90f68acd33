// What a guard asks, or a solver offers.
#pragma once

#include "core/lan/puzzles/carrier.hh"

namespace passgate::puzzles {

struct Terms {
  Service service;
  Scheme scheme = Scheme::square_root;
  uint16_t difficulty = 0;      // the guard's least, or the solver's first bid
  uint16_t max_difficulty = 0;  // the most that is verified, or solved
  uint16_t padding = 0;         // the least size of a paid message
  uint8_t copies = 1;
  bool interactive = false;

  // Fills in the difficulties that are 0, and throws InputError if they are wrong.
  void complete(uint16_t usual_square_root, uint16_t usual_hash);
};

}  // namespace passgate::puzzles
