// Finds the message in a frame, and makes frames with other messages: in UDP datagrams, or as whole frames.
#pragma once

#include "core/lan/puzzles/format.hh"
#include "core/net/ip.hh"

namespace passgate::puzzles {

// Which frames are requests: the datagrams to `ports`, or without any ports, all.
struct Service {
  std::vector<uint16_t> ports;
  std::vector<Address> addresses;  // none stands for any
};

class Carrier {
 public:
  // Each gives `sound` if the frame is the service's, `puzzle_other` if it is not, or a reason to drop it.
  Reason open_request(const Service& service, const Frame& frame) { return open(service, frame, true); }
  Reason open_reply(const Service& service, const Frame& frame) { return open(service, frame, false); }

  View message() const { return message_; }
  const Endpoint& source() const { return source_; }
  const Endpoint& destination() const { return destination_; }
  // The largest message that fits the MTU.
  size_t room(size_t mtu) const;

  // The frame with the first `kept` bytes of its message, and then `more`.
  Buffer rebuild(size_t kept, View more = {}) const;
  // A frame back to the sender. It comes from `ethernet` if this one went to a group. Empty if none may be
  // sent.
  Buffer reply(View message, uint64_t ethernet) const;

 private:
  Reason open(const Service& service, const Frame& frame, bool to_service);

  uint8_t* frame_ = nullptr;
  IpPacket ip_{};  // no header where the whole frame is the message
  View message_;
  Endpoint source_, destination_;
};

}  // namespace passgate::puzzles
