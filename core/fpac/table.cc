#include "core/fpac/table.hh"

#include <algorithm>
#include <sstream>
#include <utility>

#include "core/fpac/table_text.hh"
#include "core/script.hh"

namespace passgate::fpac {

void Table::stage(std::string_view text) {
  try {
    run_script(text,
               [this](std::string_view command, const Words& arguments) { stage_line(command, arguments); });
  } catch (const InputError&) {
    abort();
    throw;
  }
}

void Table::stage_line(std::string_view command, const Words& arguments) {
  if (command == "clear") {
    check_clear(arguments, !staged_);
    staged_.emplace();
    return;
  }
  if (command != "reserve" && command != "release") {
    throw InputError(quoted(command) + " is not 'reserve', 'release' or 'clear'");
  }
  if (!staged_) {
    staged_.emplace();
    for (const auto& reservation : reservations_) staged_->push_back(reservation->declared());
  }

  Name name = parse_name(arguments);
  auto held = std::find_if(staged_->begin(), staged_->end(), [&](auto& other) { return other.name == name; });
  if (command == "release") {
    if (arguments.size() > 2) throw InputError("'release' takes only a source prefix and a number");
    if (held != staged_->end()) staged_->erase(held);
  } else if (held != staged_->end()) {
    *held = parse_declaration(arguments);
  } else {
    check_room(staged_->size(), kMaxReservations, "reservations");
    staged_->push_back(parse_declaration(arguments));
  }
}

void Table::commit() {
  if (!staged_) return;
  Owners former = std::exchange(reservations_, {});
  for (const Declaration& declaration : *staged_) {
    const List& numbered = by_number_[declaration.name.number];
    auto held = std::find_if(numbered.begin(), numbered.end(),
                             [&](Reservation* other) { return other->declared().name == declaration.name; });
    auto& reservation =
        reservations_.emplace_back(held == numbered.end() ? std::make_unique<Reservation>()
                                                          : std::make_unique<Reservation>(std::move(**held)));
    reservation->declare(declaration);
  }
  staged_.reset();
  index();
}

void Table::index() {
  for (List& list : by_number_) list.clear();
  sending_.clear();
  open_.clear();
  for (const auto& reservation : reservations_) {
    const Declaration& declared = reservation->declared();
    by_number_[declared.name.number].push_back(reservation.get());
    if (declared.send_epoch) sending_.push_back(reservation.get());
    if (declared.open()) open_.push_back(reservation.get());
  }
}

Reservation* Table::first_match(const List& list, const HostPacket& packet) {
  auto found =
      std::find_if(list.begin(), list.end(), [&](Reservation* each) { return each->matches(packet); });
  return found == list.end() ? nullptr : *found;
}

Reservation* Table::find_coded(const Code& code, const HostPacket& packet) const {
  for (Reservation* reservation : by_number_[code.number()]) {
    if (reservation->declared().secrets[code.epoch()] && reservation->matches(packet)) return reservation;
  }
  return nullptr;
}

std::string Table::status() const {
  std::ostringstream text;
  for (const auto& reservation : reservations_) {
    const Name& name = reservation->declared().name;
    const Reservation::Counters& counted = reservation->counters();
    text << name.source.to_string() << ' ' << name.number << " admitted=" << counted.admitted
         << " forged=" << counted.forged << " replayed=" << counted.replayed
         << " over_rate=" << counted.over_rate << " sent=" << reservation->sent()
         << " limit=" << reservation->send_limit() << '\n';
  }
  return text.str();
}

}  // namespace passgate::fpac
