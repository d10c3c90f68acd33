// A router's reservations, and staged changes to them.
#pragma once

#include <memory>
#include <optional>
#include <string>

#include <vector>

#include "core/fpac/reservation.hh"
#include "core/text.hh"

namespace passgate::fpac {

class Table {
 public:
  static constexpr size_t kMaxReservations = 4096;

  explicit Table(uint8_t shim_protocol) : shim_protocol_(shim_protocol), by_number_(Code::kMaxNumber + 1) {}

  // Takes whole lines of the language in docs/fpac.md. On an InputError, all that was staged is gone.
  void stage(std::string_view text);
  void commit();
  void abort() { staged_.reset(); }

  // Each gives the first match, or null.
  Reservation* find_sending(const HostPacket& packet) const { return first_match(sending_, packet); }
  Reservation* find_open(const HostPacket& packet) const { return first_match(open_, packet); }
  Reservation* find_coded(const Code& code, const HostPacket& packet) const;

  uint8_t shim_protocol() const { return shim_protocol_; }
  bool empty() const { return reservations_.empty(); }
  std::string status() const;

 private:
  using List = std::vector<Reservation*>;
  using Owners = std::vector<std::unique_ptr<Reservation>>;

  static Reservation* first_match(const List& list, const HostPacket& packet);
  void stage_line(std::string_view command, const Words& arguments);
  void index();

  uint8_t shim_protocol_;
  Owners reservations_;  // in the order in which they were first set
  std::vector<List> by_number_;
  List sending_;
  List open_;
  std::optional<std::vector<Declaration>> staged_;  // the whole table as it will be
};

}  // namespace passgate::fpac
