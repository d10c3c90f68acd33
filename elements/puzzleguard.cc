#include <click/config.h>
#include "puzzleguard.hh"

#include "core/crypto/ciphers.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::puzzles;

namespace {

uint64_t parse_own_ethernet(std::string_view text) {
  std::optional<uint64_t> address = parse_ethernet(text);
  if (!address) throw InputError(quoted(text) + " is not an Ethernet address");
  return *address;
}

}  // namespace

int PuzzleGuard::configure_from(Args& args) {
  GuardSettings settings;
  args.read("RATE", number_arg(1, 10'000'000, "a number of requests per second"), settings.rate)
      .read("BURST", number_arg(1, 65536, "a number of requests"), settings.burst)
      .read("CAPACITY", number_arg(1, 65536, "a number of requests"), settings.capacity)
      .read("WAIT", TextArg{parse_duration}, settings.wait)
      .read("PERIOD", TextArg{parse_duration}, settings.challenge_period)
      .read("REMEMBER", number_arg(1, 1 << 24, "a number of puzzles"), settings.remembered)
      .read("ETHERNET", TextArg{parse_own_ethernet}, settings.ethernet)
      .read("UNPAID", settings.unpaid)
      .read("CLOCK", choice_arg<bool>({{"system", false}, {"packets", true}}), packet_clock_);
  if (complete_terms(args, settings, 1024, 12) < 0) return -1;
  settings.alerts = noutputs() > 1;
  if (settings.interactive && !settings.alerts)
    return args.errh()->error("INTERACTIVE needs output 1, for alerts");
  if (packet_clock_ && beacons()) return args.errh()->error("BEACONS expire by the system's CLOCK");
  guard_ = std::make_unique<Guard>(std::move(settings), hash({random_block(), random_block()}));
  return 0;
}

void PuzzleGuard::process(Frame* frames, size_t count) {
  FrameClock(packet_clock_).set_steady_time(frames, count);
  std::optional<Beacons> held = beacons();
  std::optional<uint64_t> turn;
  {
    std::lock_guard lock(lock_);
    guard_->set_active(active());
    for (size_t i = 0; i < count; i++) {
      auto serve = [&] {
        for (Buffer request; !(request = guard_->serve(frames[i].time)).empty();) {
          new_frames().push_back({i, Exit::onward, std::move(request)});
        }
      };
      serve();  // first, to make room
      Buffer alert = guard_->take(frames[i], held ? &*held : nullptr);
      if (!alert.empty()) new_frames().push_back({i, Exit::aside, std::move(alert)});
      serve();
    }
    turn = guard_->next_turn();
  }
  if (turn && !packet_clock_) wake_after(*turn);
}

std::vector<Buffer> PuzzleGuard::wake() {
  uint64_t now = Timestamp::now_steady().nsecval();
  std::vector<Buffer> requests;
  std::optional<uint64_t> turn;
  {
    std::lock_guard lock(lock_);
    for (Buffer request; !(request = guard_->serve(now)).empty();) requests.push_back(std::move(request));
    turn = guard_->next_turn();
  }
  if (turn) wake_after(*turn);
  return requests;
}

template <auto gauge>
String PuzzleGuard::read_gauge(Element* element, void*) {
  auto& self = *static_cast<PuzzleGuard*>(element);
  std::lock_guard lock(self.lock_);
  return number_text(self.guard_->gauges().*gauge);
}

void PuzzleGuard::add_handlers() {
  PuzzleElement::add_handlers();
  add_read_handler("served", read_gauge<&Guard::Gauges::served>);
  add_read_handler("length", read_gauge<&Guard::Gauges::length>);
  add_read_handler("evicted", read_gauge<&Guard::Gauges::evicted>);
  add_read_handler("expired", read_gauge<&Guard::Gauges::expired>);
  add_read_handler("price", read_gauge<&Guard::Gauges::price>);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(PuzzleElement)
EXPORT_ELEMENT(PuzzleGuard)
