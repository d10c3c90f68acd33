#include <click/config.h>
#include "puzzleelement.hh"

#include "core/time.hh"
#include "puzzlebeacons.hh"
#include "arguments.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::puzzles;

int PuzzleElement::complete_terms(Args& args, Terms& terms, uint16_t square_root, uint16_t hash) {
  auto port = [](std::string_view word) -> uint16_t { return parse_number(word, 1, UINT16_MAX, "a port"); };
  auto schemes = choice_arg<Scheme>({{"sqrt", Scheme::square_root}, {"hash", Scheme::hash}});
  Element* beacons = nullptr;
  bool active = true;
  if (args.read("PORTS", list_arg(port), terms.service.ports)
          .read("ADDRESSES", list_arg(Address::parse), terms.service.addresses)
          .read("SCHEME", schemes, terms.scheme)
          .read("DIFFICULTY", number_arg(1, UINT16_MAX, "a difficulty"), terms.difficulty)
          .read("MAX_DIFFICULTY", number_arg(1, UINT16_MAX, "a difficulty"), terms.max_difficulty)
          .read("PADDING", number_arg(0, 9000, "a number of bytes"), terms.padding)
          .read("COPIES", number_arg(1, kMaxCopies, "a number of copies"), terms.copies)
          .read("INTERACTIVE", terms.interactive)
          .read("BEACONS", ElementCastArg("PuzzleBeacons"), beacons)
          .read("ACTIVE", active)
          .complete() < 0) {
    return -1;
  }
  if (beacons && terms.interactive) return args.errh()->error("INTERACTIVE puzzles take no BEACONS");
  beacons_ = static_cast<PuzzleBeacons*>(beacons);
  active_ = active;
  return attempt(args.errh(), [&] { terms.complete(square_root, hash); });
}

int PuzzleElement::initialize(ErrorHandler* errh) {
  timer_.initialize(this);
  return FrameElement::initialize(errh);
}

std::optional<Beacons> PuzzleElement::beacons() const {
  return beacons_ ? std::optional(beacons_->held()) : std::nullopt;
}

void PuzzleElement::wake_after(uint64_t nanoseconds) {
  if (!due_.exchange(true))
    timer_.schedule_after(Timestamp::make_nsec(nanoseconds / kSecond, nanoseconds % kSecond));
}

void PuzzleElement::run_timer(Timer*) {
  due_ = false;
  for (const Buffer& frame : wake()) send_new(frame);
}

void PuzzleElement::add_handlers() {
  FrameElement::add_handlers();
  add_read_handler("active", [](Element* self, void*) {
    return to_click(static_cast<PuzzleElement*>(self)->active() ? "true" : "false");
  });
  add_write_handler("active", [](const String& text, Element* self, void*, ErrorHandler* errh) {
    bool active = false;
    Words words = split(to_view(text));
    if (words.size() != 1 || !BoolArg().parse(to_click(words[0]), active))
      return errh->error("give true or false");
    static_cast<PuzzleElement*>(self)->active_ = active;
    return 0;
  });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement PuzzleBeacons)
ELEMENT_PROVIDES(PuzzleElement)
