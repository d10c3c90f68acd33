#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/element.hh>

#include <memory>
#include <mutex>

#include "core/lan/flood/sender.hh"
#include "seed.hh"

CLICK_DECLS

/*
=c

CounterFloodState([VERIFY, PERIOD, THRESHOLD, DURATION, RATE, MTU, DIGESTS, DISCIPLINE, FLOOD, CLOCK, SEED])

=s passgate

holds a host's defence against floods of forged handshakes

=d

One CounterFloodReceive and one CounterFloodSend name it. More than THRESHOLD handshakes in a second, or
VERIFY in a PERIOD, are an attack; copies count once in a PERIOD. The host then checks only the VERIFY
handshakes of each PERIOD that came most often, and repeats its own at the link's RATE for twice DURATION. It
counts the copies of up to DIGESTS different handshakes exactly. MTU is the wire's, and must be the same on
all hosts.

For comparison, DISCIPLINE C<first> or C<random> replaces C<copies>, and FLOOD C<false> sends each handshake
once. SEED fixes the random choice. With CLOCK C<packets>, time passes only as frames arrive.

`passgate cll plan` gives the arguments for a LAN; docs/counter-flooding.md explains them.

=h attacked read-only
Whether there is an attack now.

=h stats read-only
Lines of a name and a count: C<periods> that have ended, handshakes C<selected> and C<discarded> in them, the
C<digests> held now, C<floods> begun, and C<copies> sent.

=a CounterFloodReceive, CounterFloodSend, CLLState
*/
class CounterFloodState : public Element {
 public:
  struct Host {
    Host(const passgate::flood::Settings& settings, const passgate::Block& secret)
        : receiver(settings, secret), sender(settings, receiver) {}

    std::mutex lock;
    passgate::flood::Receiver receiver;
    passgate::flood::Sender sender;
  };

  const char* class_name() const override { return "CounterFloodState"; }
  const char* port_count() const override { return PORTS_0_0; }

  int configure_phase() const override { return CONFIGURE_PHASE_INFO; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  void add_handlers() override;

  // Reads another element's STATE argument. Null if that fails, or if the state's own arguments were wrong.
  static CounterFloodState* read_from(Args& args);

  Host& host() { return *host_; }
  // The time of a frame that has this timestamp.
  uint64_t time_of(uint64_t timestamp) const;
  bool simulated() const { return simulated_; }

 private:
  static String read_attacked(Element* element, void*);
  static String read_stats(Element* element, void*);

  std::unique_ptr<Host> host_;
  bool simulated_ = false;
  Seed seed_;
};

CLICK_ENDDECLS
