// What PuzzleGuard and PuzzleSolver share: the arguments that state their terms, and frames that leave later
// than they came.
#pragma once

#include <click/config.h>
#include <click/error.hh>
#include <click/timer.hh>

#include <atomic>
#include <optional>

#include "core/lan/puzzles/beacons.hh"
#include "core/lan/puzzles/terms.hh"
#include "frameelement.hh"

CLICK_DECLS

class PuzzleBeacons;

class PuzzleElement : public FrameElement {
 public:
  int initialize(ErrorHandler* errh) override;
  void add_handlers() override;
  void run_timer(Timer*) override;

 protected:
  using Buffer = passgate::puzzles::Buffer;

  // Reads the terms and completes `args`. The difficulties are the defaults for each scheme.
  int complete_terms(Args& args, passgate::puzzles::Terms& terms, uint16_t square_root, uint16_t hash);
  // Nothing where puzzles are made without beacons.
  std::optional<passgate::puzzles::Beacons> beacons() const;
  bool active() const { return active_; }

  // Has `wake` called after the delay, unless a call is due already. Click holds a lock of its own while a
  // timer runs, so the caller must not hold `lock_`.
  void wake_after(uint64_t nanoseconds);
  // Returns the frames for output 0.
  virtual std::vector<Buffer> wake() = 0;

  std::mutex lock_;  // of the core's state

 private:
  PuzzleBeacons* beacons_ = nullptr;
  std::atomic<bool> active_{true};
  std::atomic<bool> due_{false};
  Timer timer_{this};
};

CLICK_ENDDECLS
