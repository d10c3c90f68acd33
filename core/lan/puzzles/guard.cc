#include "core/lan/puzzles/guard.hh"

namespace passgate::puzzles {

Guard::Guard(GuardSettings settings, const Digest& secret)
    : settings_(std::move(settings)),
      secret_(secret),
      table_hash_{load64(hash({secret}).data())},
      queue_(settings_.capacity, table_hash_),
      spent_(0, table_hash_),
      copies_(settings_.copies > 1 ? kCopySlots : 0) {}

Buffer Guard::take(Frame& frame, const Beacons* beacons) {
  Carrier carrier;
  if (Reason reason = carrier.open_request(settings_.service, frame); reason != Reason::sound) {
    frame.conclude(reason);
    return {};
  }
  advance(frame.time);
  auto conclude = [&](Reason reason) {
    frame.conclude(reason, Exit::replaced);
    return Buffer();
  };

  Request request{carrier.source(), carrier.destination(), carrier.message()};
  std::optional<Footer> footer;
  if (Footer::ends(request.bytes)) {
    footer = Footer::parse(request.bytes);
    if (!footer) return conclude(Reason::puzzle_malformed);
    request.bytes.size = footer->request_size;
    bool is_frame = settings_.service.ports.empty();
    if (is_frame && request.bytes.size < kEthernetHeaderSize) return conclude(Reason::puzzle_malformed);
  }

  // Without a beacon no payment can be checked. Refusing them all would make the beacon server a target.
  if (!settings_.active || (beacons && !beacons->current(now_)))
    return conclude(admit_unpaid(carrier, request));
  if (footer && footer->scheme != Scheme::inquiry)
    return conclude(admit_paid(carrier, request, *footer, beacons));

  bool idle = queue_.size() == 0 && delay() == 0;
  if (footer && settings_.alerts && !(idle && settings_.unpaid)) {
    Buffer reply = carrier.reply(alert(request, beacons).bytes(), settings_.ethernet);
    if (!reply.empty()) {
      frame.conclude(Reason::puzzle_alerted);
      return reply;
    }
  }
  return conclude(settings_.unpaid ? admit_unpaid(carrier, request) : Reason::puzzle_required);
}

Reason Guard::admit_unpaid(const Carrier& carrier, const Request& request) {
  if (queue_.to_beat()) return Reason::puzzle_outbid;
  Digest id = request.id();
  if (queue_.holds(id, 0)) return Reason::puzzle_duplicate;
  queue_.add({id, {}, 0, now_, carrier.rebuild(request.bytes.size)});
  return Reason::puzzle_unpaid;
}

// The cheapest checks come first, and only a right answer changes the queue.
Reason Guard::admit_paid(const Carrier& carrier, const Request& request, const Footer& footer,
                         const Beacons* beacons) {
  if (footer.scheme != settings_.scheme || footer.freshness != freshness(beacons) ||
      footer.difficulty < settings_.difficulty || footer.difficulty > settings_.max_difficulty) {
    return Reason::puzzle_terms;
  }
  if (carrier.message().size < settings_.padding) return Reason::puzzle_unpadded;
  const Digest* beacon = beacons ? beacons->find(footer.epoch, now_) : nullptr;
  if (settings_.interactive ? epoch() - footer.epoch > 1 : beacons && !beacon) return Reason::puzzle_stale;
  if (footer.difficulty <= queue_.to_beat().value_or(0)) return Reason::puzzle_outbid;

  Digest id = request.id();
  Digest salt = settings_.interactive ? challenge(footer.epoch, id) : beacon ? *beacon : Digest{};
  Puzzle puzzle = footer.puzzle(id, salt);
  // A puzzle has up to 128 right answers, and one gives away another. So it is the puzzle that is spent.
  if (spent_.count(puzzle.seed) || queue_.holds(id, footer.difficulty)) return Reason::puzzle_duplicate;
  View answer = footer.answer_in(carrier.message());
  if (!completes_copies(puzzle.seed, answer)) return Reason::puzzle_copy;
  if (!puzzle.verify(answer)) return Reason::puzzle_wrong;
  queue_.add({id, puzzle.seed, footer.difficulty, now_, carrier.rebuild(request.bytes.size)});
  return Reason::puzzle_paid;
}

// Counts by content, since any sender can claim any address. A newcomer takes over its slot: copies travel
// together, and so need it only for a moment.
bool Guard::completes_copies(const Digest& seed, View answer) {
  if (copies_.empty()) return true;
  uint64_t name = load64(hash({secret_, seed, answer}).data());
  Copies& slot = copies_[name % kCopySlots];
  if (slot.name != name || slot.expiry <= now_) slot = {name, now_ + kCopyLifetime, 0};
  if (++slot.count < settings_.copies) return false;
  slot = {};
  return true;
}

Buffer Guard::serve(uint64_t now) {
  advance(now);
  if (queue_.size() == 0 || delay() > 0) return {};
  busy_until_ = std::max(busy_until_, now_) + kSecond / settings_.rate;
  served_++;
  Bid bid = queue_.take_highest();
  if (bid.difficulty && spent_.insert(bid.seed).second) {
    spent_in_order_.push_back(bid.seed);
    if (spent_in_order_.size() > settings_.remembered) {
      spent_.erase(spent_in_order_.front());
      spent_in_order_.pop_front();
    }
  }
  return std::move(bid.frame);
}

std::optional<uint64_t> Guard::next_turn() const {
  if (queue_.size() == 0) return std::nullopt;
  return delay();
}

uint16_t Guard::price() const {
  uint16_t enough = harder(settings_.scheme, queue_.to_beat().value_or(0));
  return std::clamp(enough, settings_.difficulty, settings_.max_difficulty);
}

void Guard::advance(uint64_t now) {
  now_ = std::max(now_, now);  // threads read the clock before they take their turns
  queue_.expire_before(now_ - std::min(now_, settings_.wait));
}

uint64_t Guard::delay() const {
  uint64_t allowed = now_ + (settings_.burst - 1) * (kSecond / settings_.rate);
  return busy_until_ - std::min(busy_until_, allowed);
}

Freshness Guard::freshness(const Beacons* beacons) const {
  return settings_.interactive ? Freshness::challenge : beacons ? Freshness::beacon : Freshness::none;
}

Digest Guard::challenge(uint32_t epoch, const Digest& id) const {
  std::array<uint8_t, 4> bytes;
  store32(bytes.data(), epoch);
  return hash({secret_, bytes, id});
}

Alert Guard::alert(const Request& request, const Beacons* beacons) const {
  Alert alert{settings_.scheme,  freshness(beacons),
              settings_.copies,  price(),
              settings_.padding, 0,
              request.tag(),     {}};
  if (settings_.interactive) {
    alert.epoch = epoch();
    alert.challenge = challenge(alert.epoch, request.id());
  }
  return alert;
}

}  // namespace passgate::puzzles
