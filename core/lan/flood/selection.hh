// Chooses which of a period's handshakes are checked. No discipline holds more than `verify` frames.
#pragma once

#include <memory>

#include "core/crypto/block.hh"
#include "core/frame.hh"
#include "core/lan/flood/settings.hh"

namespace passgate::flood {

class Selection {
 public:
  // The secret keeps an attacker from predicting the random choice.
  static std::unique_ptr<Selection> make(const Settings& settings, const Block& secret);

  virtual ~Selection() = default;
  // Frames with the same digest are copies.
  virtual void offer(const Frame& frame, uint64_t digest) = 0;
  // Gives the winners, the best first, and starts the next period.
  virtual std::vector<Bytes> take() = 0;
  // The digests that are held now.
  virtual size_t digests() const { return 0; }
};

}  // namespace passgate::flood
