// What a router does about the packets that fail. docs/passport.md has the rules.
#pragma once

#include <atomic>

#include "core/net/ip.hh"

namespace passgate::passport {

// The last is not for choosing: it is what `enforce` becomes while the lease has lapsed.
enum class Mode : uint8_t { monitor, demote, enforce, lapsed };
enum class Lease : uint8_t { none, held, lapsed };

// Set by handlers, and read once for each batch.
struct Enforcement {
  std::atomic<Mode> chosen{Mode::enforce};
  std::atomic<Lease> lease{Lease::none};

  Mode mode() const {
    Mode mode = chosen;
    return mode == Mode::enforce && lease == Lease::lapsed ? Mode::lapsed : mode;
  }
};

// A lease lapses at one router alone, so it must open nothing that the AS's other routers rely on.
constexpr bool guards_our_space(Mode mode) { return mode >= Mode::enforce; }

constexpr bool spares(Mode mode, Reason reason) {
  switch (reason) {
    case Reason::unstamped:
    case Reason::bad_destination_mac:
      return mode != Mode::enforce;
    case Reason::foreign_source:
    case Reason::own_source:
    case Reason::bad_shim:
    case Reason::tunnel_policy:
    case Reason::replay_stale:
    case Reason::replay_duplicate:
      return !guards_our_space(mode);
    default:
      return false;
  }
}

// Forwards a packet that is demoted or spared.
inline void demote(Frame& frame, const IpPacket& ip, Reason reason, Exit exit, Mode mode, uint8_t dscp) {
  // The DSCP is all that tells the stamper an outsider's packet from our own.
  if (mode != Mode::monitor || reason == Reason::own_source) {
    ip.set_dscp(dscp);
    ip.update_checksum();
  }
  frame.reason = reason;
  frame.exit = exit;
}

}  // namespace passgate::passport
