// The first step of stamping and of verification: parse a batch, and look up both addresses of each packet.
#pragma once

#include "core/passport/state.hh"

namespace passgate::passport {

// The sound and routable packets of a batch, in order.
struct RoutedBatch {
  size_t count;
  Frame* frame[kMaxBatch];
  IpPacket ip[kMaxBatch];
  const Route* source[kMaxBatch];
  const Route* destination[kMaxBatch];

  // Concludes the other frames; the skipped ones leave by `skip`.
  void fill(const State& state, Frame* frames, size_t frame_count, Exit skip) {
    Address sources[kMaxBatch];
    Address destinations[kMaxBatch];
    size_t sound = 0;
    for (Frame* next = frames; next < frames + frame_count; next++) {
      if (Reason reason = parse_frame(*next, ip[sound]); reason != Reason::sound) {
        next->conclude(reason, skip);
        continue;
      }
      frame[sound] = next;
      sources[sound] = ip[sound].source();
      destinations[sound] = ip[sound].destination();
      sound++;
    }
    count = sound;
    if (sound == 0) return;
    state.source_routes(sources, sound, source);
    state.routes.lookup(destinations, sound, destination);
  }
};

}  // namespace passgate::passport
