#include "core/lan/flood/sender.hh"

#include <algorithm>
#include <utility>

#include "core/lan/flood/envelope.hh"

namespace passgate::flood {

std::optional<Bytes> Sender::send(Frame& frame) {
  if (!is_handshake(frame)) {
    frame.conclude(Reason::flood_other);
    return std::nullopt;
  }
  std::optional<Bytes> envelope = wrap(frame, settings_.mtu);
  if (!envelope) {
    frame.conclude(Reason::flood_too_big);
    return std::nullopt;
  }

  // It may be the very one that takes the others over the limit, and so the first that must wait.
  receiver_.count_own(frame);
  Message message{HandshakeName(frame), *envelope, frame.time};
  Reason reason = Reason::flood_once;
  if (settings_.floods && receiver_.attacked(frame.time)) {
    reason = start_flood(std::move(message), frame.time);
  } else if (settings_.floods && sent_once_.size() < kMaxWaiting) {
    sent_once_.push_back(std::move(message));
  }
  frame.conclude(reason, Exit::replaced);
  return envelope;
}

Reason Sender::start_flood(Message message, uint64_t now) {
  const HandshakeName& name = message.name;
  // A peer gets one flood at a time, or it could keep this host busy with replies to itself alone.
  auto rival = [&](const Flood& flood) { return flood.message.name.rivals(name); };
  if (std::any_of(floods_.begin(), floods_.end(), rival)) return Reason::flood_too_soon;
  if (floods_.size() == kMaxWaiting) return Reason::flood_backlog;

  uint64_t duration = settings_.duration;
  auto past = std::find_if(past_.begin(), past_.end(), [&](const PastFlood& it) { return it.name == name; });
  if (past != past_.end()) {
    // A request that wins two periods is answered twice. Only a later repeat means that a flood has failed.
    if (now < past->answered_by) return Reason::flood_too_soon;
    duration = std::min(2 * past->duration, settings_.period);
    past_.erase(past);
  }

  // Twice p, since the receiver's period may end at any point of the flood.
  uint64_t frame_time = settings_.frame_time();
  uint64_t copies = (2 * duration + frame_time - 1) / frame_time;
  if (floods_.empty()) next_copy_ = now + frame_time;
  floods_.push_back({std::move(message), duration, copies});
  counts_.floods++;
  return Reason::flood_started;
}

void Sender::finish_flood(uint64_t now) {
  const Flood& flood = floods_.front();
  if (past_.size() == kMaxRemembered) past_.pop_front();
  past_.push_back({flood.message.name, flood.duration, now + 2 * settings_.period});
  floods_.pop_front();
}

std::vector<Bytes> Sender::due(uint64_t now) {
  // An attack may begin while a single copy is on its way, and an attacker who listens can time it so.
  for (; !sent_once_.empty() && sent_once_.front().time + settings_.duration <= now; sent_once_.pop_front()) {
    if (receiver_.attacked_since(sent_once_.front().time)) start_flood(std::move(sent_once_.front()), now);
  }

  std::vector<Bytes> copies;
  while (!floods_.empty() && next_copy_ <= now && copies.size() < kMaxBurst) {
    copies.push_back(floods_.front().message.envelope);
    if (--floods_.front().copies_left == 0) finish_flood(next_copy_);
    next_copy_ += settings_.frame_time();
  }
  counts_.copies += copies.size();
  return copies;
}

std::optional<uint64_t> Sender::next_event() const {
  std::optional<uint64_t> next;
  if (!sent_once_.empty()) next = sent_once_.front().time + settings_.duration;
  if (!floods_.empty()) next = std::min(next.value_or(next_copy_), next_copy_);
  return next;
}

}  // namespace passgate::flood
