#pragma once

#include "counterfloodstep.hh"

CLICK_DECLS

/*
=c

CounterFloodReceive(STATE)

=s passgate

lets only the most often repeated handshakes reach the signature check

=d

Goes between the wire and CLLReceive. It takes handshakes out of their envelopes, and passes them on at once
unless there is an attack. Then they wait for the end of the period, when its winners leave together. Other
frames pass unchanged. It drops a handshake without a padded, broadcast envelope, and a copy of one that it
has just passed, to output 1 if there is one.

=h reasons read-only
Frames by reason. C<count>, C<verdicts> and C<reset> go with it.

=a CounterFloodState, CounterFloodSend
*/
class CounterFloodReceive : public CounterFloodStep {
 public:
  const char* class_name() const override { return "CounterFloodReceive"; }

 private:
  std::optional<Bytes> step(Host& host, passgate::Frame& frame) override;
  std::vector<Bytes> due(Host& host, uint64_t now) override { return host.receiver.due(now); }
  std::optional<uint64_t> next_event(const Host& host) const override { return host.receiver.next_event(); }
};

CLICK_ENDDECLS
