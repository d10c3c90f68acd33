#include "core/lan/flood/receiver.hh"

#include <utility>

#include "core/lan/flood/envelope.hh"
#include "core/lan/flood/handshake.hh"

namespace passgate::flood {

Receiver::Receiver(const Settings& settings, const Block& secret)
    : settings_(settings),
      secret_(secret),
      cmac_(Cmac::make(AesKernel::fastest)),
      detector_(settings),
      selection_(Selection::make(settings, secret)) {}

void Receiver::receive(Frame& frame) {
  // A handshake without an envelope would be a way round the queue.
  if (!is_envelope(frame))
    return frame.conclude(is_handshake(frame) ? Reason::flood_bare : Reason::flood_other);
  // These count for nothing: other hosts may not have heard them, and all must agree on an attack.
  if (std::optional<Reason> fault = unwrap(frame, settings_.mtu)) return frame.conclude(*fault);
  if (!is_handshake(frame)) return frame.conclude(Reason::flood_malformed);

  last_heard_ = frame.time;
  uint64_t digest = digest_of(frame);
  detector_.add(digest, frame.time);
  if (detector_.has_passed(digest)) return frame.conclude(Reason::flood_copy);
  if (!detector_.attacked(frame.time)) {
    detector_.note_passed(digest);
    return frame.conclude(Reason::flood_calm);
  }

  if (!period_end_) period_end_ = frame.time + settings_.period;
  last_queued_ = frame.time;
  offered_++;
  selection_->offer(frame, digest);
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

uint64_t Receiver::digest_of(const Frame& frame) {
  CmacJob job{};
  job.key = &secret_;
  job.blocks = 1;
  job.tail = frame.data;
  job.tail_length = frame.length;
  cmac_->run(job);
  return load64(job.tag.data());
}

}  // namespace passgate::flood
