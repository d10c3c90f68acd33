#pragma once

#include "piskeshostelement.hh"
#include "core/piskes/hosts/errors.hh"

CLICK_DECLS

/*
=c

PiskesIcmpSign(STATE, LOCAL [, PROTOCOL, NONCE])

=s passgate

authenticates a router's ICMP errors

=d

Takes Ethernet frames from Linux, before any Passport element. ICMP and ICMPv6 errors from one of the LOCAL
addresses gain an RFC 4884 extension with a MAC, under a key derived from the AS's secret. Stock hosts ignore
it. PROTOCOL is that of Passport's shim. Every port of the router needs a PiskesIcmpScreen, or Linux could be
made to forward a forged error to this element.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PiskesIcmpScreen, PiskesIcmpCheck, PiskesState
*/
class PiskesIcmpSign : public PiskesHostElement {
 public:
  const char* class_name() const override { return "PiskesIcmpSign"; }
  const char* port_count() const override { return "1/1"; }

 private:
  int configure_with_state(Args& args) override;
  void step(const passgate::piskes::HostView& view, passgate::Frame& frame, size_t cause) override;

  std::unique_ptr<passgate::piskes::ErrorSigner> signer_;
};

CLICK_ENDDECLS
