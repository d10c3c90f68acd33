// One reserved class: what was declared, and the state that its packets have left.
#pragma once

#include <optional>
#include <vector>

#include "core/fpac/cipher.hh"
#include "core/fpac/policer.hh"
#include "core/fpac/window.hh"

namespace passgate::fpac {

struct Name {
  Prefix source;
  uint16_t number;

  bool operator==(const Name& other) const { return source == other.source && number == other.number; }
};

struct Declaration {
  Name name{};
  Prefix destination{};
  uint64_t rate = 0;  // bits per second
  uint32_t burst = 0;
  Scheme scheme;
  std::optional<Block> secrets[2];  // by epoch; none in an open reservation

  // Where this router is a sender
  std::optional<unsigned> send_epoch;
  unsigned tag = 0;
  uint64_t least_count = 0;

  bool open() const { return !secrets[0] && !secrets[1]; }
};

class Reservation {
 public:
  struct Counters {
    uint64_t admitted = 0;
    uint64_t forged = 0;
    uint64_t replayed = 0;
    uint64_t over_rate = 0;
  };

  // Keeps whatever state the new declaration leaves valid.
  void declare(const Declaration& declaration);

  const Declaration& declared() const { return declared_; }
  const Counters& counters() const { return counters_; }

  bool matches(const HostPacket& packet) const {
    return declared_.name.source.contains(packet.source()) &&
           declared_.destination.contains(packet.destination());
  }

  // Sending
  uint64_t sent() const { return declared_.send_epoch ? epochs_[*declared_.send_epoch]->count : 0; }
  uint64_t send_limit() const { return uint64_t{1} << std::min(declared_.scheme.position_bits(), 62U); }
  void seal(const Code& code, const HostPacket& packet);

  // Classifying. The reservation has a secret for the code's epoch, or is open.
  Reason admit_coded(const Code& code, const HostPacket& packet, uint64_t now);
  Reason admit_open(const HostPacket& packet, uint64_t now) { return police(packet, now, Reason::fpac_open); }

 private:
  struct Epoch {
    Cipher cipher;
    std::vector<Window> windows;  // by tag
    uint64_t count = 0;
    std::vector<uint16_t> order{};  // of the count's round, or empty until it is needed
  };

  Reason police(const HostPacket& packet, uint64_t now, Reason admitted);

  Declaration declared_;
  std::optional<Epoch> epochs_[2];
  Policer policer_;
  Counters counters_;
};

}  // namespace passgate::fpac
