// Minimum-size TCP packets: stamped ones that arrive from the Internet, and plain ones that leave for it.
#pragma once

#include "bench/packets/case.hh"
#include "bench/packets/internet.hh"
#include "core/passport/shim.hh"

namespace passgate::bench {

enum class Sources : uint8_t {
  uniform,  // every prefix alike
  skewed,   // Zipf's law over the prefixes
  single,   // one host
};

struct Arrivals {
  bool v6 = false;
  bool transit = false;  // to random destinations, in place of ours
  bool sequence = false;
  Sources sources = Sources::uniform;
  unsigned hops = 4;  // ASes on the path, with both ends
};

// One stamp in this many is forged, so that a verifier which passes everything fails its check.
inline constexpr size_t kForgedOneIn = 1024;
static_assert(kForgedOneIn % kMaxBatch == 0);
inline bool forged(size_t number) { return number % kForgedOneIn == kForgedOneIn - 1; }

// With sequence numbers, as many are copies of the packet before them.
inline bool replayed(size_t number) { return number % kForgedOneIn == kForgedOneIn / 2; }

// Each frame starts with its buffer.
void make_arrivals(const Internet& internet, const Arrivals& kind, Packets& packets);

// IPv4 frames that start kStampingRoom into their buffers.
inline constexpr size_t kStampingRoom = 64;
void make_departures(const Internet& internet, Packets& packets);

}  // namespace passgate::bench
