#pragma once

#include <click/config.h>
#include <click/element.hh>
#include <click/timer.hh>

#include <memory>

#include "clock.hh"
#include "core/replay/suppressor.hh"
#include "seed.hh"
#include "windowfile.hh"

CLICK_DECLS

/*
=c

ReplayFilter(STATE [, RATE, JITTER, DELAY, WINDOW, FILTERS, ROTATION, BLOCKS, HASHES, SOURCES, FILE, SEED])

=s passgate

makes the router verify each stamped packet at most once

=d

Every PassportVerify that names STATE then checks the packets that carry a sequence number, right after their
MAC, and drops replays. The filter has no ports, because a copy must meet the same state on whichever port it
arrives, and before the slot that shows its way is erased.

`passgate replay plan` gives the arguments for a packet rate; docs/replay.md explains them. Settings under
which a replay could pass are refused. Give FILE to keep the windows across restarts.

=h checked read-only
The packets checked so far. Authentic packets beyond these had no sequence number.

=h fill read-only
The share of bits that are set in the fullest filter.

=h load read-only
Recent traffic over the planned rate.

=h overloads read-only
The turns in which the traffic exceeded the plan.

=h sources read-only
Windows in use.

=a PassportState, PassportVerify
*/
class ReplayFilter : public Element {
 public:
  const char* class_name() const override { return "ReplayFilter"; }
  const char* port_count() const override { return PORTS_0_0; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  int initialize(ErrorHandler* errh) override;
  void add_handlers() override;
  void run_timer(Timer* timer) override;

 private:
  template <auto gauge>
  static String read_gauge(Element* element, void*);

  FrameClock clock_;
  Seed seed_;
  std::unique_ptr<WindowFile> memory_;
  std::unique_ptr<passgate::replay::Suppressor> suppressor_;
  Timer warning_timer_{this};
  uint64_t overloads_reported_ = 0;
};

CLICK_ENDDECLS
