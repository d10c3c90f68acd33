#pragma once

#include "clock.hh"
#include "core/lan/puzzles/guard.hh"
#include "puzzleelement.hh"

CLICK_DECLS

/*
=c

PuzzleGuard([PORTS, ADDRESSES, RATE, BURST, CAPACITY, WAIT, SCHEME, DIFFICULTY, MAX_DIFFICULTY, PADDING,
COPIES, UNPAID, BEACONS, INTERACTIVE, PERIOD, REMEMBER, ETHERNET, ACTIVE, CLOCK])

=s passgate

serves requests at a set rate, those with the hardest puzzles first

=d

Takes Ethernet frames on their way to a service. With PORTS, the requests are the UDP datagrams to those
ports, and other frames pass at once. Without, every frame is a request, as each handshake of the link layer
is.

Requests wait in a queue of CAPACITY, and leave by output 0 at RATE in a second, without their payment. Unpaid
ones get what is left over. Output 1, if it exists, sends alerts back to the wire, and output 2 takes refused
frames. docs/puzzles.md explains the arguments and the reasons.

=h served read-only
Requests let through.

=h length read-only
Requests that wait.

=h evicted read-only
Requests that lost their place to a higher bid.

=h expired read-only
Requests that waited longer than WAIT.

=h price read-only
The least difficulty that would now get a place.

=h active read/write
If false, payments are removed unchecked and all requests are equal.

=a PuzzleSolver, PuzzleBeacons
*/
class PuzzleGuard : public PuzzleElement {
 public:
  const char* class_name() const override { return "PuzzleGuard"; }
  const char* port_count() const override { return "1/1-3"; }

  void add_handlers() override;

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;
  std::vector<Buffer> wake() override;

  template <auto gauge>
  static String read_gauge(Element* element, void*);

  bool packet_clock_ = false;
  std::unique_ptr<passgate::puzzles::Guard> guard_;
};

CLICK_ENDDECLS
