#pragma once

#include "dnsguard.hh"

CLICK_DECLS

/*
=c

DnsSign(GUARD)

=s passgate

authenticates a DNS server's responses

=d

Takes the Ethernet frames that the server sends. The response to a query that GUARD, a DnsGuard, has verified
gets the PISKES option. If it cannot take the option and still fit one packet, it is truncated first. All else
passes unchanged. Frames with an unsound IP header take output 1 if it exists.

=a DnsGuard, PiskesState
*/
class DnsSign : public FrameElement {
 public:
  DnsSign() : FrameElement(1, passgate::piskes::dns::Guard::kHeadroom) {}

  const char* class_name() const override { return "DnsSign"; }
  const char* port_count() const override { return "1/1-2"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  DnsGuard* owner_ = nullptr;
};

CLICK_ENDDECLS
