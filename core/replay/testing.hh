// A source and a verifier for the tests of replay suppression, one packet at a time and in simulated time.
#pragma once

#include <memory>

#include "core/passport/testing.hh"

namespace passgate::replay {

inline constexpr uint64_t kNow = 1'700'000'000 * kSecond;

using passport::Asn;
using passport::Router;

inline constexpr Asn kSourceAs = 1;
inline constexpr Asn kTransitAs = 2;
inline constexpr Asn kDestinationAs = 4;

// The default times, with filters that are quick to make and still far too large for a false positive.
inline Settings small_settings() {
  Settings settings;
  settings.blocks = 512;
  return settings;
}

// A border router of the source AS.
struct Sender : Router {
  explicit Sender(uint8_t id = 0, uint32_t first_nonce = 0) : Router(numbering(id, first_nonce)) {}

  static passport::Settings numbering(uint8_t id, uint32_t first_nonce) {
    passport::Settings numbering = settings(kSourceAs);
    numbering.sequence = true;
    numbering.stamper = id;
    numbering.first_nonce = first_nonce;
    return numbering;
  }

  Bytes stamp(const Bytes& packet, uint64_t unix_time) {
    std::vector<Bytes> packets{packet};
    passport::run(packets, 1, passport::kMaxOverhead, [&](Frame* frame, size_t, auto& made) {
      frame->time = unix_time;
      stamper.stamp(frame, 1, made);
    });
    return packets.at(0);
  }
};

// A verifier with a suppressor.
struct Gate : Router {
  explicit Gate(Asn as, const Settings& from = small_settings(), size_t sources = 16)
      : Router(as), replay_settings(from), windows(sources * Windows::kSlotsPerSource) {
    restart();
  }

  // Loses the filters, and keeps the windows as their file would.
  void restart() {
    Block secret{++starts};
    suppressor = std::make_unique<Suppressor>(replay_settings, secret, windows.data(), windows.size());
    state.replay = suppressor.get();
  }
  void restart_without_windows() {
    std::fill(windows.begin(), windows.end(), Window{});
    restart();
  }
  void switch_off() { state.replay = nullptr; }

  Reason offer(Bytes packet, uint64_t time) {
    Frame frame = passport::frame_of(packet, time);
    verifier.verify(&frame, 1);
    return frame.reason;
  }
  bool verifies(const Bytes& packet, uint64_t time) {
    return verdict_of(offer(packet, time)) == Verdict::verified;
  }

  Settings replay_settings;
  std::vector<Window> windows;
  std::unique_ptr<Suppressor> suppressor;
  uint8_t starts = 0;
};

inline passport::Shim shim_of(Bytes& stamped) { return {passport::ip_of(stamped).payload()}; }

// No MAC covers the flag, so any router on the path can set it.
inline Bytes demoted(Bytes stamped) {
  shim_of(stamped).flags() |= passport::Shim::kDemoted;
  return stamped;
}

}  // namespace passgate::replay
