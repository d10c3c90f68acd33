#pragma once

#include "counterfloodstep.hh"

CLICK_DECLS

/*
=c

CounterFloodSend(STATE)

=s passgate

repeats this host's handshakes while the LAN is under attack

=d

Goes between the link layer and the wire's Queue. It puts each handshake into a padded, broadcast envelope and
sends that at once. Under attack, copies follow at the link's rate. A handshake that is sent again for want of
an answer is flooded for twice as long, up to two periods. Other frames pass unchanged. A handshake that is
too big for an envelope is dropped, to output 1 if there is one.

=h reasons read-only
Frames by reason. C<count>, C<verdicts> and C<reset> go with it.

=a CounterFloodState, CounterFloodReceive
*/
class CounterFloodSend : public CounterFloodStep {
 public:
  const char* class_name() const override { return "CounterFloodSend"; }

 private:
  std::optional<Bytes> step(Host& host, passgate::Frame& frame) override;
  std::vector<Bytes> due(Host& host, uint64_t now) override { return host.sender.due(now); }
  std::optional<uint64_t> next_event(const Host& host) const override { return host.sender.next_event(); }
};

CLICK_ENDDECLS
