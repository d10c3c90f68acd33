// Keeps hosts to their own AS's addresses. The stamper vouches for whatever passes, so this is not optional.
#pragma once

#include "core/passport/state.hh"

namespace passgate::passport {

inline Reason judge_source(const State& state, const Frame& frame, IpPacket& ip) {
  Reason reason = parse_frame(frame, ip);
  // Linux forwards packets from 169.254/16, but none from an IPv6 link-local address.
  if (reason == Reason::unroutable && !ip.v6 && ip.destination().routable()) return Reason::foreign_source;
  if (reason != Reason::sound) return reason;
  if (state.claims_shim(ip)) return Reason::host_shim;
  return state.ours(state.source_route(ip.source())) ? Reason::source_ok : Reason::foreign_source;
}

inline void check_source(const State& state, Frame& frame) {
  IpPacket ip{};
  Reason reason = judge_source(state, frame, ip);
  Mode mode = state.enforcement.mode();
  if (!spares(mode, reason)) return frame.conclude(reason);
  demote(frame, ip, reason, Exit::onward, mode, state.settings.demoted_dscp);
}

}  // namespace passgate::passport
