#include "core/fpac/table.hh"

#include <sstream>
#include <utility>

#include "core/fpac/table_text.hh"
#include "core/script.hh"

namespace passgate::fpac {

Snapshot::Snapshot(std::vector<Reservation> all)
    : reservations(std::move(all)),
      coded(
          reservations, [](const Declaration& it) { return !it.open(); }, Index::Numbers::hashed),
      open(
          reservations, [](const Declaration& it) { return it.open(); }, Index::Numbers::ignored),
      sending(
          reservations, [](const Declaration& it) { return it.send_epoch.has_value(); },
          Index::Numbers::ignored) {}

Table::Table(const Settings& settings)
    : settings_(settings),
      readers_(settings.threads),
      snapshot_(std::make_unique<Snapshot>(std::vector<Reservation>())) {
  live_ = snapshot_.get();
}

void Table::stage(std::string_view text) {
  std::lock_guard guard(control_lock_);
  try {
    run_script(text,
               [this](std::string_view command, const Words& arguments) { stage_line(command, arguments); });
  } catch (...) {
    staged_.reset();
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
    for (const Reservation& reservation : snapshot_->reservations) staged_->set(reservation.declared());
  }

  Name name = parse_name(arguments);
  if (command == "release") {
    if (arguments.size() > 2) throw InputError("'release' takes only a source prefix and a number");
    return staged_->release(name);
  }
  if (!staged_->by_name.count(name)) check_room(staged_->by_name.size(), kMaxReservations, "reservations");
  staged_->set(parse_declaration(arguments));
}

void Table::Staged::set(const Declaration& declaration) {
  auto [held, added] = by_name.try_emplace(declaration.name);
  if (added) held->second = declarations.emplace(declarations.end());
  *held->second = declaration;
}

void Table::Staged::release(const Name& name) {
  if (auto held = by_name.extract(name)) declarations.erase(held.mapped());
}

void Table::commit() {
  std::lock_guard guard(control_lock_);
  if (!staged_) return;
  Staged staged = *std::exchange(staged_, std::nullopt);
  std::map<Name, const Reservation*> former;
  for (const Reservation& each : snapshot_->reservations) former[each.declared().name] = &each;
  std::vector<Reservation> reservations;
  reservations.reserve(staged.declarations.size());
  for (const Declaration& declaration : staged.declarations)
    reservations.emplace_back(declaration, former[declaration.name], settings_);

  auto next = std::make_unique<const Snapshot>(std::move(reservations));
  for (const Reservation& reservation : next->reservations) reservation.take_effect();
  live_ = next.get();
  readers_.wait();
  snapshot_ = std::move(next);
}

void Table::abort() {
  std::lock_guard guard(control_lock_);
  staged_.reset();
}

std::string Table::status() const {
  std::lock_guard guard(control_lock_);
  std::ostringstream text;
  for (const Reservation& reservation : snapshot_->reservations) {
    const Name& name = reservation.declared().name;
    Reservation::Counters counted = reservation.counters();
    text << name.source.to_string() << ' ' << name.number << " admitted=" << counted.admitted
         << " forged=" << counted.forged << " replayed=" << counted.replayed
         << " over_rate=" << counted.over_rate << " sent=" << reservation.sent()
         << " limit=" << reservation.send_limit() << '\n';
  }
  return text.str();
}

}  // namespace passgate::fpac
