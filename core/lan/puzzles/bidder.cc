#include "core/lan/puzzles/bidder.hh"

namespace passgate::puzzles {

Buffer Bidder::take(Frame& frame, const Beacons* beacons) {
  Carrier carrier;
  Buffer instead;
  Reason reason = Reason::puzzle_other;
  if (carrier.open_request(settings_.service, frame) == Reason::sound) {
    reason = settings_.active ? take_request(frame, carrier, beacons, instead) : Reason::puzzle_free;
  }
  bool kept = !instead.empty() || reason == Reason::puzzle_solving;
  frame.conclude(reason, kept ? Exit::replaced : Exit::onward);
  return instead;
}

void Bidder::hear(Frame& frame) {
  Carrier carrier;
  Reason reason = Reason::puzzle_other;
  if (carrier.open_reply(settings_.service, frame) == Reason::sound) {
    if (auto alert = Alert::parse(carrier.message())) reason = take_alert(carrier, *alert);
  }
  bool kept = reason == Reason::puzzle_alert || reason == Reason::puzzle_unheeded;
  frame.conclude(reason, kept ? Exit::replaced : Exit::onward);
}

Reason Bidder::take_request(const Frame& frame, const Carrier& carrier, const Beacons* beacons,
                            Buffer& instead) {
  Request request{carrier.source(), carrier.destination(), carrier.message()};
  if (Footer::ends(request.bytes)) return Reason::puzzle_other;  // its sender pays for itself
  if (request.bytes.size + kFooterSize > carrier.room(settings_.mtu)) return Reason::puzzle_no_room;
  bool known = false;
  Sent* sent = remember(request, carrier, frame.time, known);
  if (!sent || sent->solving) return Reason::puzzle_busy;

  if (settings_.interactive) {
    Footer inquiry{static_cast<uint16_t>(request.bytes.size)};
    instead = carrier.rebuild(request.bytes.size, inquiry.trailer({}, 0));
    sent->inquiring = true;
    return Reason::puzzle_free;
  }
  // Until the first beacon comes, there is no puzzle that the guard would take.
  const Digest* beacon = beacons ? beacons->current(frame.time) : nullptr;
  if ((!known && !settings_.eager) || (beacons && !beacon)) return Reason::puzzle_free;

  Alert terms{
      settings_.scheme, Freshness::none, settings_.copies, settings_.difficulty, settings_.padding, 0, 0, {}};
  if (beacon) {
    terms.freshness = Freshness::beacon;
    terms.epoch = Beacons::epoch_of(*beacon);
    terms.challenge = *beacon;
  }
  return bid(*sent, carrier, terms);
}

// Anyone can forge an alert. So each inquiry heeds one, and only within our own limits.
Reason Bidder::take_alert(const Carrier& carrier, const Alert& alert) {
  bool affordable = alert.scheme == settings_.scheme && alert.freshness != Freshness::beacon &&
                    alert.difficulty <= settings_.max_difficulty;
  for (Sent& sent : sent_) {
    if (sent.tag != alert.tag) continue;
    Carrier asked = open(sent.frame);
    if (!(asked.source() == carrier.destination() && asked.destination() == carrier.source())) continue;
    if (!sent.inquiring || !affordable || bid(sent, asked, alert) != Reason::puzzle_solving) {
      return Reason::puzzle_unheeded;
    }
    sent.inquiring = false;
    return Reason::puzzle_alert;
  }
  // A datagram may be for a client that pays for itself. No stack knows what to do with a bare frame.
  return settings_.service.ports.empty() ? Reason::puzzle_stray_alert : Reason::puzzle_other;
}

// Null if every place is taken by a request that is being solved.
Bidder::Sent* Bidder::remember(const Request& request, const Carrier& carrier, uint64_t now, bool& known) {
  Digest id = request.id();
  Sent* place = nullptr;
  for (Sent& sent : sent_) {
    if (sent.id == id) {
      known = sent.solving || now < sent.seen + kMemory;
      place = &sent;
      break;
    }
    if (sent_.size() == kMaxRequests && !sent.solving && (!place || sent.seen < place->seen)) place = &sent;
  }
  if (!place && sent_.size() == kMaxRequests) return nullptr;
  if (!place) place = &sent_.emplace_back();
  if (!known) *place = {id, request.tag(), now, carrier.rebuild(request.bytes.size)};
  place->seen = now;
  return place;
}

// The terms are an alert's, or our own in that form, with the beacon in the challenge's place.
Reason Bidder::bid(Sent& sent, const Carrier& carrier, const Alert& terms) {
  size_t room = carrier.room(settings_.mtu);
  auto size = static_cast<uint16_t>(carrier.message().size);
  Footer footer{size, terms.difficulty, terms.epoch, terms.scheme, terms.freshness, attempt_};
  if (footer.message_size(terms.padding) > room) return Reason::puzzle_no_room;
  while (footer.difficulty <= sent.difficulty && footer.difficulty < settings_.max_difficulty) {
    Footer higher = footer;
    higher.difficulty = harder(footer.scheme, footer.difficulty);
    if (higher.message_size(0) > room) break;
    footer = higher;
  }
  sent.difficulty = footer.difficulty;
  sent.solving = true;
  jobs_.push_back(
      {sent.id, footer.puzzle(sent.id, terms.challenge), footer, terms.padding, terms.copies, sent.frame});
  unfinished_++;
  attempt_++;
  return Reason::puzzle_solving;
}

std::optional<Job> Bidder::next_job() {
  if (jobs_.empty()) return std::nullopt;
  auto easiest = std::min_element(jobs_.begin(), jobs_.end(), [](const Job& a, const Job& b) {
    return a.puzzle.difficulty < b.puzzle.difficulty;
  });
  Job job = std::move(*easiest);
  jobs_.erase(easiest);
  return job;
}

Buffer Bidder::finish(Job& job, View answer) {
  for (Sent& sent : sent_) {
    if (sent.id == job.id) sent.solving = false;
  }
  unfinished_--;
  return open(job.frame).rebuild(job.footer.request_size, job.footer.trailer(answer, job.padding));
}

Carrier Bidder::open(Buffer& frame) const {
  Carrier carrier;
  carrier.open_request(settings_.service, {frame.data(), static_cast<uint32_t>(frame.size()), {}, {}, 0});
  return carrier;
}

}  // namespace passgate::puzzles
