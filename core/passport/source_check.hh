// Keeps hosts to their own AS's addresses. The stamper vouches for whatever passes, so this is not optional.
#pragma once

#include "core/passport/view.hh"

namespace passgate::passport {

inline Reason judge_source(const View& view, const Frame& frame, IpPacket& ip) {
  Reason reason = parse_frame(frame, ip);
  // Linux forwards packets from 169.254/16, but none from an IPv6 link-local address.
  if (reason == Reason::unroutable && !ip.v6 && ip.destination().routable()) return Reason::foreign_source;
  if (reason != Reason::sound) return reason;
  if (view.claims_shim(ip)) return Reason::host_shim;
  return view.from_us(ip) ? Reason::source_ok : Reason::foreign_source;
}

inline void check_source(const View& view, Frame& frame) {
  IpPacket ip{};
  Reason reason = judge_source(view, frame, ip);
  if (!spares(view.mode, reason)) return frame.conclude(reason);
  demote(frame, ip, reason, Exit::onward, view.mode, view.settings.demoted_dscp);
}

}  // namespace passgate::passport
