#pragma once

#include <click/config.h>
#include <click/element.hh>

#include <mutex>

#include "core/lan/puzzles/beacons.hh"

CLICK_DECLS

/*
=c

PuzzleBeacons()

=s passgate

holds the beacons from which puzzles are made

=d

A PuzzleGuard or PuzzleSolver that names this element as BEACONS makes its puzzles from the current beacon, so
that none can be solved in advance. `passgate puzzle beacon listen --control SOCKET` verifies beacons and
writes them here. Each expires by itself, so a listener that dies leaves no old beacon in force.

=h set write-only
Replaces the beacons, from up to two lines `HEX LIFETIME`: the current one, and the one before it.

=h current read-only
The current beacon's epoch, which is its first four bytes, or `none`.

=a PuzzleGuard, PuzzleSolver
*/
class PuzzleBeacons : public Element {
 public:
  const char* class_name() const override { return "PuzzleBeacons"; }
  const char* port_count() const override { return PORTS_0_0; }

  void add_handlers() override;

  // A copy, which the caller's thread may keep for a batch.
  passgate::puzzles::Beacons held() const;

 private:
  mutable std::mutex lock_;
  passgate::puzzles::Beacons beacons_;
};

CLICK_ENDDECLS
