// The way from the link layer to the wire. Every handshake gets an envelope; under attack it is flooded.
#pragma once

#include <deque>
#include <optional>

#include "core/lan/flood/handshake.hh"
#include "core/lan/flood/receiver.hh"

namespace passgate::flood {

class Sender {
 public:
  static constexpr size_t kMaxWaiting = 64;      // floods, and likewise handshakes that were sent once
  static constexpr size_t kMaxRemembered = 256;  // past floods
  static constexpr size_t kMaxBurst = 64;        // copies at a time, when catching up

  struct Counts {
    uint64_t floods = 0;
    uint64_t copies = 0;
  };

  // What `receiver` hears tells whether there is an attack.
  Sender(const Settings& settings, Receiver& receiver) : settings_(settings), receiver_(receiver) {}

  // Concludes the frame. For a handshake, returns the envelope that leaves in its place.
  std::optional<Bytes> send(Frame& frame);
  // The copies whose time has come.
  std::vector<Bytes> due(uint64_t now);
  std::optional<uint64_t> next_event() const;

  const Counts& counts() const { return counts_; }

 private:
  struct Message {
    HandshakeName name;
    Bytes envelope;
    uint64_t time;  // of its first copy
  };
  struct Flood {
    Message message;
    uint64_t duration;  // p
    uint64_t copies_left;
  };
  struct PastFlood {
    HandshakeName name;
    uint64_t duration;
    uint64_t answered_by;  // if it was heard at all
  };

  Reason start_flood(Message message, uint64_t now);
  void finish_flood(uint64_t now);

  Settings settings_;
  Receiver& receiver_;
  std::deque<Message> sent_once_;
  std::deque<Flood> floods_;  // one runs at a time, because each needs the host's whole share of the link
  std::deque<PastFlood> past_;
  uint64_t next_copy_ = 0;
  Counts counts_;
};

}  // namespace passgate::flood
