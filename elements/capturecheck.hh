#pragma once

#include "frameelement.hh"

CLICK_DECLS

/*
=c

CaptureCheck()

=s passgate

prepares captured frames for the Passport elements

=d

Takes Ethernet frames from a capture, and mends the IPv4 checksums that offload left wrong. Frames that cannot
be judged (not IP, unroutable, cut short) leave unchanged by output 1, or are discarded without it.

=h reasons read-only
Packets by reason. C<count>, C<verdicts> and C<reset> go with it.

=h mended read-only
How many checksums it has mended.

=a FromDump, PassportStamp, PassportVerify
*/
class CaptureCheck : public FrameElement {
 public:
  CaptureCheck() : FrameElement(1) {}

  const char* class_name() const override { return "CaptureCheck"; }
  const char* port_count() const override { return "1/1-2"; }
  void add_handlers() override;

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;
  void reset_counters() override;

  std::atomic<uint64_t> mended_{0};
};

CLICK_ENDDECLS
