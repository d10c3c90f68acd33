#pragma once

#include "frameelement.hh"

CLICK_DECLS

class PuzzleSolver;

/*
=c

PuzzleAlerts(SOLVER)

=s passgate

hands a guard's alerts to a PuzzleSolver

=d

Takes Ethernet frames that come in from the wire. An alert for a request of SOLVER's goes no further, and
names the puzzle that SOLVER then solves. An alert for another request passes if it is a datagram, as its
client may pay for itself, and is dropped if not. Every other frame passes unchanged.

Only a solver with INTERACTIVE true needs this element. docs/puzzles.md explains the reasons.

=a PuzzleSolver, PuzzleGuard
*/
class PuzzleAlerts : public FrameElement {
 public:
  const char* class_name() const override { return "PuzzleAlerts"; }
  const char* port_count() const override { return PORTS_1_1; }

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  PuzzleSolver* solver_ = nullptr;
};

CLICK_ENDDECLS
