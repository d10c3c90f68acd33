// The envelope in which every handshake crosses the LAN. It is broadcast, so that every host hears an attack
// on any other, and it fills the MTU, so that an attacker gains nothing from short frames.
//
//    0  ff:ff:ff:ff:ff:ff     14  version, 1             18  the handshake's destination
//    6  the source            15  kind, 16               24  its EtherType
//   12  0x88B5                16  length of the payload  26  its payload, then zeros
#pragma once

#include <optional>

#include "core/frame.hh"
#include "core/lan/flood/settings.hh"

namespace passgate::flood {

bool is_envelope(const Frame& frame);

// Nothing if the frame does not fit.
std::optional<Bytes> wrap(const Frame& frame, uint32_t mtu);

// Turns an envelope into the frame that it holds. Otherwise leaves it as it is, and says what is wrong.
std::optional<Reason> unwrap(Frame& frame, uint32_t mtu);

}  // namespace passgate::flood
