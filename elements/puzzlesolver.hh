#pragma once

#include <condition_variable>
#include <thread>

#include "core/lan/puzzles/bidder.hh"
#include "puzzleelement.hh"

CLICK_DECLS

/*
=c

PuzzleSolver([PORTS, ADDRESSES, SCHEME, DIFFICULTY, MAX_DIFFICULTY, PADDING, COPIES, EAGER, BEACONS,
INTERACTIVE, MTU, ACTIVE])

=s passgate

pays with puzzles for requests that went unanswered

=d

Takes Ethernet frames on their way to the wire. With PORTS, the requests are the UDP datagrams to those ports,
and other frames pass at once. Without, every frame is a request, as each handshake of the link layer is.

A request's first copy leaves unpaid, unless EAGER is true. When its sender repeats it, the copy waits until a
thread of the element's own has solved a puzzle of DIFFICULTY for it. Each further copy gets a harder one, up
to MAX_DIFFICULTY or what fits the MTU. No other frame waits meanwhile.

If INTERACTIVE is true, each copy leaves as an inquiry, and the puzzle is the one that the guard's alert
names. A PuzzleAlerts brings those from the wire. docs/puzzles.md explains the arguments and the reasons.

=h solved read-only
Puzzles solved and sent.

=h active read/write
If false, nothing is paid for.

=a PuzzleAlerts, PuzzleGuard, PuzzleBeacons
*/
class PuzzleSolver : public PuzzleElement {
 public:
  ~PuzzleSolver() override { stop(); }

  const char* class_name() const override { return "PuzzleSolver"; }
  const char* port_count() const override { return PORTS_1_1; }

  int initialize(ErrorHandler* errh) override;
  void cleanup(CleanupStage) override { stop(); }
  void add_handlers() override;

  // Concludes frames from the wire, for PuzzleAlerts.
  void hear(passgate::Frame* frames, size_t count);

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;
  std::vector<Buffer> wake() override;

  // Releases the lock, and wakes the worker if a puzzle waits.
  void dispatch(std::unique_lock<std::mutex> lock);
  void work();
  void stop();

  std::unique_ptr<passgate::puzzles::Bidder> bidder_;
  std::vector<Buffer> paid_;  // Click's threads alone may touch packets, so the timer collects these
  std::atomic<uint64_t> solved_{0};
  std::atomic<bool> stopping_{false};
  std::condition_variable job_added_;
  std::thread worker_;
};

CLICK_ENDDECLS
