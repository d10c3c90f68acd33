// Captured frames differ from those on a wire: offload leaves checksums and lengths unfinished, and a snap
// length cuts them short. None of that is a sign of spoofing.
#pragma once

#include "core/net/ip.hh"

namespace passgate {

// Sets aside what cannot be judged, unchanged. Returns whether it mended a checksum.
inline bool check_captured(Frame& frame) {
  IpPacket ip{};
  Reason reason = parse_frame(frame, ip);
  bool mend = reason == Reason::bad_checksum && ip.routable();
  if (mend) {
    ip.update_checksum();
    reason = Reason::sound;
  } else if (reason == Reason::bad_checksum) {
    reason = Reason::unroutable;
  } else if (reason == Reason::truncated) {
    reason = Reason::cut_short;
  } else if (reason == Reason::bad_header || reason == Reason::too_many_tags) {
    reason = Reason::unverifiable;
  }
  frame.conclude(reason, reason == Reason::sound ? Exit::onward : Exit::dropped);
  return mend;
}

}  // namespace passgate
