// The two defences against floods of requests: counter-flooding's envelopes, and puzzles' payments and alerts
// in frames and in datagrams.
#include "core/lan/flood/envelope.hh"
#include "core/lan/flood/sender.hh"
#include "core/lan/puzzles/bidder.hh"
#include "core/lan/puzzles/guard.hh"
#include "fuzz/native/frames.hh"

namespace passgate::fuzz::floods {
namespace {

using namespace puzzles;

enum Kind : uint8_t { kToGuard, kToSolver, kAlertToSolver, kEnvelope, kHandshake, kKinds };

class CounterFlooding {
 public:
  explicit CounterFlooding(Choices& choices) : settings_(choose_settings(choices)) {}

  void receive(Bytes bytes, const Step& step) {
    if (step.seal && bytes.size() >= kEthernetHeaderSize)
      bytes = flood::wrap(frame_in(bytes), settings_.mtu).value_or(bytes);
    require(receiver_.due(step.time).size() <= settings_.verify, "a period has at most VERIFY winners");
    play_one(bytes, step.time, 0, [&](Frame& frame) { receiver_.receive(frame); });
    require(receiver_.digests() <= settings_.digests, "the table of digests keeps to its limit");
  }

  void send(const Bytes& bytes, uint64_t time) {
    sender_.due(time);
    std::optional<Bytes> envelope;
    play_one(bytes, time, 0, [&](Frame& frame) { envelope = sender_.send(frame); });
    if (!envelope) return;
    Frame frame = frame_in(*envelope);
    require(!flood::unwrap(frame, settings_.mtu) && Bytes(frame.data, frame.data + frame.length) == bytes,
            "wrapping and unwrapping give the handshake back");
  }

 private:
  static flood::Settings choose_settings(Choices& choices) {
    flood::Settings settings;
    settings.discipline = static_cast<flood::Discipline>(choices.number(2) % 3);
    settings.mtu = 576;
    settings.rate = 1'000'000;
    settings.verify = settings.threshold = 2;
    settings.digests = 4;
    return settings;
  }

  flood::Settings settings_;
  flood::Receiver receiver_{settings_, {}};
  flood::Sender sender_{settings_, receiver_};
};

// A solver and a guard on the same terms, with a wire between them.
class Market {
 public:
  explicit Market(Choices& choices)
      : terms_(choose_terms(choices)), guard_(guarding(choices), {}), bidder_(bidding(choices)) {
    if (choices.flag() && !terms_.interactive)
      beacons_.emplace().set(std::string(64, '2') + " 20s\n" + std::string(64, '1') + " 10s", 0);
  }

  Reason to_guard(const Bytes& bytes, uint64_t time) {
    Buffer alert;
    Outcome outcome = play_one(bytes, time, 0, [&](Frame& frame) { alert = guard_.take(frame, beacons()); });
    require(outcome.frame == bytes, "the guard changes no frame in place");
    require(alert.size() <= bytes.size(), "an alert is no longer than its inquiry");
    require(guard_.gauges().length <= kCapacity, "the queue keeps to its capacity");
    if (Buffer served = guard_.serve(time); !served.empty()) {
      require(Carrier().open_request(terms_.service, frame_in(served)) == Reason::sound,
              "what the guard serves is a request");
      note_reached("served");
    }
    if (!alert.empty()) hear(alert, time);
    return outcome.reason;
  }

  void to_solver(const Bytes& bytes, uint64_t time, bool deliver) {
    Buffer inquiry;
    play_one(bytes, time, 0, [&](Frame& frame) { inquiry = bidder_.take(frame, beacons()); });
    if (!inquiry.empty() && deliver) to_guard(inquiry, time);
    pay(time);
  }

  void hear(const Bytes& bytes, uint64_t time) {
    play_one(bytes, time, 0, [&](Frame& frame) { bidder_.hear(frame); });
    pay(time);
  }

 private:
  static constexpr uint32_t kCapacity = 2;

  // The easiest puzzles there are, since the harness solves them.
  static Terms choose_terms(Choices& choices) {
    Terms terms;
    if (choices.flag()) terms.service.ports = {53};
    if (choices.flag() && !terms.service.ports.empty())
      terms.service.addresses = {Address::parse("192.0.2.1")};
    bool roots = choices.flag();
    terms.scheme = roots ? Scheme::square_root : Scheme::hash;
    terms.difficulty = roots ? 256 : 1;
    terms.max_difficulty = roots ? 512 : 4;
    terms.interactive = choices.flag();
    terms.padding = choices.flag() ? 200 : 0;
    terms.copies = choices.number(3) == 7 ? 2 : 1;  // seldom, since their table is slow to make
    return terms;
  }
  GuardSettings guarding(Choices& choices) const {
    GuardSettings settings{terms_};
    settings.unpaid = !choices.flag();
    settings.burst = 1;
    settings.capacity = settings.remembered = kCapacity;
    settings.ethernet = 0x0200'0000'0002;
    return settings;
  }
  BidderSettings bidding(Choices& choices) const { return {terms_, 576, choices.flag()}; }
  const Beacons* beacons() const { return beacons_ ? &*beacons_ : nullptr; }

  void pay(uint64_t time) {
    while (std::optional<Job> job = bidder_.next_job()) {
      Buffer answer = job->puzzle.solve().value_or(Buffer());
      require(job->puzzle.verify(answer), "the solver's answer is right");
      Buffer paid = bidder_.finish(*job, answer);
      for (unsigned copy = 0; copy < job->copies; copy++)
        require(to_guard(paid, time) != Reason::puzzle_malformed, "the guard can read the solver's payment");
    }
  }

  Terms terms_;
  Guard guard_;
  Bidder bidder_;
  std::optional<Beacons> beacons_;
};

const bool added = add_target("floods", [](const Pieces& input) {
  Choices choices(input);
  Market market(choices);
  CounterFlooding flooding(choices);
  for (const Step& step : read_steps(input, kSecond)) {
    for (const Bytes& bytes : step.frames) {
      unsigned kind = step.kind % kKinds;
      if (kind == kToGuard) market.to_guard(bytes, step.time);
      if (kind == kToSolver) market.to_solver(bytes, step.time, step.seal);
      if (kind == kAlertToSolver) market.hear(bytes, step.time);
      if (kind == kEnvelope) flooding.receive(bytes, step);
      if (kind == kHandshake) flooding.send(bytes, step.time);
    }
  }
});

}  // namespace
}  // namespace passgate::fuzz::floods
