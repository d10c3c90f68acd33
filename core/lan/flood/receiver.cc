#include "core/lan/flood/receiver.hh"

#include <utility>

#include "core/lan/flood/envelope.hh"
#include "core/lan/flood/handshake.hh"

namespace passgate::flood {

void Receiver::receive(Frame& frame) {
  // A handshake without an envelope would be a way round the queue.
  if (!is_envelope(frame))
    return frame.conclude(is_handshake(frame) ? Reason::flood_bare : Reason::flood_other);
  // These count for nothing: other hosts may not have heard them, and all must agree on an attack.
  if (std::optional<Reason> fault = unwrap(frame, settings_.mtu)) return frame.conclude(*fault);
  if (!is_handshake(frame)) return frame.conclude(Reason::flood_malformed);

  last_heard_ = frame.time;
  detector_.add(frame.time);
  if (!detector_.attacked(frame.time)) return frame.conclude(Reason::flood_calm);

  if (!period_end_) period_end_ = frame.time + settings_.period;
  last_queued_ = frame.time;
  offered_++;
  selection_->offer(frame);
  frame.conclude(Reason::flood_queued, Exit::replaced);
}

std::vector<Bytes> Receiver::due(uint64_t now) {
  if (!period_end_ || now < *period_end_) return {};
  period_end_.reset();
  std::vector<Bytes> winners = selection_->take();
  counts_.periods++;
  counts_.selected += winners.size();
  counts_.discarded += std::exchange(offered_, 0) - winners.size();
  return winners;
}

}  // namespace passgate::flood
