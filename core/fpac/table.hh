// A router's reservations, and staged changes to them. Any thread may call anything.
#pragma once

#include <atomic>
#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/fpac/index.hh"
#include "core/text.hh"

namespace passgate::fpac {

// The table between two commits.
struct Snapshot {
  explicit Snapshot(std::vector<Reservation> all);
  Snapshot(const Snapshot&) = delete;

  const std::vector<Reservation> reservations;  // in the order in which they were first set
  const Index coded;
  const Index open;
  const Index sending;
};

class Table {
 public:
  static constexpr size_t kMaxReservations = 4096;

  // Holds the present snapshot for the length of a batch, and never waits.
  class Reader {
   public:
    Reader(const Table& table, size_t thread) : visit_(table.readers_, thread), snapshot_(*table.live_) {}
    const Snapshot& operator*() const { return snapshot_; }
    const Snapshot* operator->() const { return &snapshot_; }

   private:
    Readers::Visit visit_;
    const Snapshot& snapshot_;
  };

  explicit Table(const Settings& settings);
  explicit Table(uint8_t shim_protocol) : Table(Settings{shim_protocol}) {}

  // Takes whole lines of the language in docs/fpac.md. If it throws, all that was staged is gone.
  void stage(std::string_view text);
  // The new snapshot is built, and the old one freed, while packets flow. If memory runs out, the old one
  // stays and nothing is staged.
  void commit();
  void abort();

  uint8_t shim_protocol() const { return settings_.shim_protocol; }
  AesKernel kernel() const { return available(settings_.kernel); }
  std::string status() const;

 private:
  // The whole table as it will be
  struct Staged {
    void set(const Declaration& declaration);
    void release(const Name& name);

    std::list<Declaration> declarations;
    std::map<Name, std::list<Declaration>::iterator> by_name;
  };

  void stage_line(std::string_view command, const Words& arguments);

  const Settings settings_;
  mutable Readers readers_;
  std::atomic<const Snapshot*> live_;
  mutable std::mutex control_lock_;  // over the rest, which packets never need
  std::unique_ptr<const Snapshot> snapshot_;
  std::optional<Staged> staged_;
};

}  // namespace passgate::fpac
