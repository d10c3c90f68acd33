// Rates for each source network, in a table of fixed size. Networks that hash alike share their allowance, so
// no flood can make the table forget a victim.
#pragma once

#include "core/hash_index.hh"
#include "core/huge_pages.hh"
#include "core/piskes/dns_settings.hh"

namespace passgate::piskes::dns {

class Limiter {
 public:
  explicit Limiter(const Settings& settings)
      : pass_interval_(interval(settings.pass_rate)),
        reply_interval_(interval(settings.reply_rate)),
        slip_(settings.slip) {}

  // Whether a query may go to the server.
  bool passes(const Address& source, uint64_t now) {
    return spend(slot(source).pass_due, pass_interval_, now);
  }

  // Whether the guard may reply itself. Some replies slip through any flood, for the network's honest hosts.
  bool replies(const Address& source, uint64_t now) {
    Slot& network = slot(source);
    if (spend(network.reply_due, reply_interval_, now)) return true;
    if (slip_ == 0 || ++network.refused < slip_) return false;
    network.refused = 0;
    return true;
  }

 private:
#ifdef PASSGATE_FUZZ
  static constexpr unsigned kSlotBits = 4;  // each input has a new guard
#else
  static constexpr unsigned kSlotBits = 16;
#endif
  static constexpr unsigned kNetworkBits[2] = {24, 56};

  // An allowance is the time up to which it is spent. It may be spent for a second ahead.
  struct Slot {
    uint64_t pass_due;
    uint64_t reply_due;
    uint32_t refused;
  };

  static uint64_t interval(uint32_t rate) { return rate ? kSecond / rate : 2 * kSecond; }
  static bool spend(uint64_t& due, uint64_t interval, uint64_t now) {
    uint64_t next = std::max(due, now) + interval;
    if (next > now + kSecond) return false;
    due = next;
    return true;
  }

  Slot& slot(const Address& source) {
    uint64_t network = source.high >> (64 - kNetworkBits[source.v6]) << 1 | uint64_t{source.v6};
    return slots_[mix_secretly(network) >> (64 - kSlotBits)];
  }

  uint64_t pass_interval_;
  uint64_t reply_interval_;
  uint32_t slip_;
  HugeVector<Slot> slots_ = HugeVector<Slot>(size_t{1} << kSlotBits);
};

}  // namespace passgate::piskes::dns
