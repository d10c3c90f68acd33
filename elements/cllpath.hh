#pragma once

#include "frameelement.hh"

#include <click/timer.hh>

#include "cllstate.hh"

CLICK_DECLS

/*
=c

CLLSend(STATE)

=s passgate

protects the frames that a host's stack sends

=d

Takes the stack's Ethernet frames. Output 0 leads to the wire: unicast is sealed in a session, broadcast and
multicast are signed, and an ARP request becomes a handshake request. Frames wait here for a missing session,
and this element's timer repeats the requests. Output 1 leads back to the stack, with the ARP replies that
need no handshake. Dropped frames take output 2 if it exists.

=h reasons read-only
Frames by reason. C<count>, C<made>, C<verdicts> and C<reset> go with it.

=a CLLState, CLLReceive
*/
class CLLSend : public FrameElement {
 public:
  CLLSend();

  const char* class_name() const override { return "CLLSend"; }
  const char* port_count() const override { return "1/2-3"; }

  int initialize(ErrorHandler* errh) override;
  void run_timer(Timer* timer) override;

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  CLLState* state_ = nullptr;
  Timer timer_{this};
  Timestamp period_;
};

/*
=c

CLLReceive(STATE)

=s passgate

checks the frames that come from the wire

=d

Takes the wire's Ethernet frames. Output 0 leads to the stack, and gets only what is authentic, fresh and the
sender's to say, or comes from a listed legacy host. Output 1 leads back to the wire, with handshake frames
and the frames that waited for them. Dropped frames take output 2 if it exists.

=h reasons read-only
Frames by reason. C<count>, C<made>, C<verdicts> and C<reset> go with it.

=a CLLState, CLLSend, CLLSort
*/
class CLLReceive : public FrameElement {
 public:
  const char* class_name() const override { return "CLLReceive"; }
  const char* port_count() const override { return "1/2-3"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  CLLState* state_ = nullptr;
};

/*
=c

CLLSort(STATE)

=s passgate

sets apart the handshake frames for this host

=d

Goes before CLLReceive, and checks no signature. Handshake frames for this host leave by output 1, where a
defence against floods can choose among them. Those for other hosts are dropped, by output 2 if it exists.
Everything else leaves by output 0.

=h reasons read-only
Frames by reason. C<count>, C<verdicts> and C<reset> go with it.

=a CLLReceive
*/
class CLLSort : public FrameElement {
 public:
  const char* class_name() const override { return "CLLSort"; }
  const char* port_count() const override { return "1/2-3"; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  CLLState* state_ = nullptr;
};

CLICK_ENDDECLS
