// The words of the reservation language of docs/fpac.md.
#pragma once

#include "core/fpac/reservation.hh"
#include "core/text.hh"

namespace passgate::fpac {

// Both take a command's arguments, which start with the name.
Name parse_name(const Words& words);
Declaration parse_declaration(const Words& words);

}  // namespace passgate::fpac
