// The last step on the way out: read the verdict that the packet carried through Linux, and remove its
// carrier.
#pragma once

#include "core/passport/view.hh"

namespace passgate::passport {

// Which finished shims to remove.
enum class Strip : uint8_t { none, local, all };

// Frames for the unverified queue go aside.
void class_and_strip(const View& view, Strip which, Frame& frame);

}  // namespace passgate::passport
