// Elements that choose which of several pull inputs gives the next packet.
#include <algorithm>

#include "runtime/elements/standard.hh"

namespace engine {

class Scheduler : public StandardElement {
 public:
  const char* port_count() const override { return "1-/1"; }
  const char* processing() const override { return PULL; }
};

// PrioSched: the first input that has a packet.
class PrioSched : public Scheduler {
 public:
  const char* class_name() const override { return "PrioSched"; }

  Packet* pull(int) override {
    for (int port = 0; port < ninputs(); port++) {
      if (Packet* packet = input(port).pull()) return packet;
    }
    return nullptr;
  }
};

// RoundRobinSched: each input in turn.
class RoundRobinSched : public Scheduler {
 public:
  const char* class_name() const override { return "RoundRobinSched"; }

  Packet* pull(int) override {
    for (int tried = 0; tried < ninputs(); tried++) {
      if (Packet* packet = input(std::exchange(next_, (next_ + 1) % ninputs())).pull()) return packet;
    }
    return nullptr;
  }

 private:
  int next_ = 0;
};

// StrideSched(TICKETS, ...): shares packets, not bytes, in proportion to each input's tickets.
class StrideSched : public Scheduler {
 public:
  const char* class_name() const override { return "StrideSched"; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    if (conf.size() != ninputs()) return errh->error("need %d arguments, one per input port", ninputs());
    for (int port = ninputs() - 1; port >= 0; port--) {
      unsigned tickets = 0;
      if (!IntArg::parse(conf[port], tickets) || tickets < 1 || tickets > kMaxTickets) {
        return errh->error("argument %d: expected 1 to %u tickets", port, kMaxTickets);
      }
      turns_.insert(turns_.begin(), {port, kStrideOfOne / tickets, 0});
      postpone(0);
    }
    return 0;
  }

  // An input that is asked in vain loses its turn too, so that it cannot save up credit while it is idle.
  Packet* pull(int) override {
    Packet* packet = nullptr;
    int asked = 0;
    while (asked < ninputs() && !packet) packet = input(turns_[asked++].port).pull();
    while (asked > 0) postpone(--asked);
    return packet;
  }

 private:
  static constexpr unsigned kStrideOfOne = 65536;
  static constexpr unsigned kMaxTickets = 32768;

  struct Turn {
    int port;
    uint64_t stride;
    uint64_t due;
  };

  // Moves a turn back among the later ones, which are in order.
  void postpone(int index) {
    auto turn = turns_.begin() + index;
    uint64_t due = turn->due += turn->stride;
    auto later = std::find_if(turn + 1, turns_.end(), [due](const Turn& other) { return other.due >= due; });
    std::rotate(turn, turn + 1, later);
  }

  std::vector<Turn> turns_;
};

EXPORT_ELEMENT(PrioSched)
EXPORT_ELEMENT(RoundRobinSched)
EXPORT_ELEMENT(StrideSched)

}  // namespace engine
