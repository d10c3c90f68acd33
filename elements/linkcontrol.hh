#pragma once

#include "frameelement.hh"
#include "core/net/link_control.hh"

CLICK_DECLS

/*
=c

LinkControl(DIRECTION [, ADDRESSES, GTSM])

=s passgate

sets a link's own traffic apart

=d

Takes Ethernet frames that arrive at a port (DIRECTION in) or leave by it (out). Output 1 gets whatever is not
IP, packets to link-scope addresses, those from fe80::/10 at TTL 255, and those between one of ADDRESSES and
another address in its subnet. With GTSM the last need TTL 255 too. Everything else leaves by output 0.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=a PassportVerify
*/
class LinkControl : public FrameElement {
 public:
  const char* class_name() const override { return "LinkControl"; }
  const char* port_count() const override { return "1/2"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  passgate::Link link_;
};

CLICK_ENDDECLS
