// Counts what became of a step's frames, on any number of threads.
#pragma once

#include <array>
#include <string>

#include "core/frame.hh"
#include "core/threads.hh"

namespace passgate {

class Tally {
 public:
  // The counts at one moment. The texts have a line for each that is not zero.
  class Totals {
   public:
    uint64_t count() const;
    // Frames that the step added to those it was given.
    uint64_t made() const { return counts_[kMade]; }

    std::string verdicts() const;  // VERDICT COUNT
    std::string reasons() const;   // REASON COUNT
    std::string spared() const;    // REASON COUNT
    std::string pairs() const;     // VERDICT REASON COUNT

   private:
    friend class Tally;
    // By reason, then the spared ones by reason.
    static constexpr size_t kSpared = kReasonNames.size(), kMade = 2 * kSpared, kSize = kMade + 1;

    static Verdict verdict_at(size_t index) { return index < kSpared ? kVerdicts[index] : Verdict::demoted; }

    std::array<uint64_t, kSize> counts_{};
  };

  explicit Tally(size_t threads) : threads_(threads) {}

  void add(size_t thread, const Frame* frames, size_t count, size_t new_frames);
  Totals totals() const;
  // Other threads own their counters, so this remembers where they stand.
  void reset();

 private:
  using Counters = std::array<Counter, Totals::kSize>;

  PerThread<Counters> threads_;
  Counters at_reset_;
};

}  // namespace passgate
