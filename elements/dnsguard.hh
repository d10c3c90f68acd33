#pragma once

#include <memory>

#include "clock.hh"
#include "core/piskes/dns_guard.hh"
#include "frameelement.hh"

CLICK_DECLS

/*
=c

DnsGuard(STATE [, SERVERS, PORT, MTU, VERIFY, COVER, ORIGINS, REPLAYS, LIMIT, WINDOW, RATE, HOLD, PENDING,
EXEMPT, PASS_RATE, REPLY_RATE, SLIP])

=s passgate

lets only authentic queries through to a DNS server

=d

Takes the Ethernet frames on their way to the server. For a UDP query with the PISKES option it derives the
key from a secret value of STATE, a PiskesState, and checks the MAC, the source's origin and that the query is
no replay. Such a query leaves by output 0 without the option, as does all that is not a UDP query.

Any other query becomes a reply that is no longer than itself, and leaves by output 1, which must lead back to
the wire: a refusal if it had the option, and otherwise a truncated response, which sends its client to TCP.
Replies are limited for each network. Dropped frames take output 2 if it exists.

A DnsSign must see the responses. docs/dns-guard.md has the arguments and the reasons.

=h replies read-only
The frames that left by output 1.

=h evicted read-only
The verified queries that lost their place among the PENDING before their response came.

=h replay_load read-only
The verified queries of late, over those that RATE allows. Above 1, fresh queries are taken for replays more
often than planned.

=a DnsSign, PiskesState
*/
class DnsGuard : public FrameElement {
 public:
  const char* class_name() const override { return "DnsGuard"; }
  const char* port_count() const override { return "1/2-3"; }

  int initialize(ErrorHandler* errh) override;
  void add_handlers() override;

  passgate::piskes::dns::Guard& guard() { return *guard_; }
  const FrameClock& clock() const { return clock_; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;
  void reset_counters() override;

  static DnsGuard& self(Element* element) { return *static_cast<DnsGuard*>(element); }

  std::unique_ptr<passgate::piskes::dns::Guard> guard_;
  FrameClock clock_;
};

CLICK_ENDDECLS
