#pragma once

#include "frameelement.hh"
#include "core/net/address.hh"

CLICK_DECLS

/*
=c

PiskesIcmpScreen(LOCAL)

=s passgate

keeps others from using a router's addresses

=d

Takes Ethernet frames from the wire, and drops those whose source is one of the LOCAL addresses, to output 1
if it exists. Linux would forward some of them, and PiskesIcmpSign would take them for the router's own.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PiskesIcmpSign
*/
class PiskesIcmpScreen : public FrameElement {
 public:
  PiskesIcmpScreen() : FrameElement(1) {}

  const char* class_name() const override { return "PiskesIcmpScreen"; }
  const char* port_count() const override { return "1/1-2"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  std::vector<passgate::Address> local_;
};

CLICK_ENDDECLS
