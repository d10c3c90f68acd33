#pragma once

#include <click/packet.hh>

// A list of at least one packet. As in FastClick, a batch is its first packet under another type, so making
// one allocates nothing.
class PacketBatch {
 public:
  PacketBatch() = delete;

  static PacketBatch* make_from_simple_list(Packet* head, Packet* tail, unsigned count) {
    tail->next_ = nullptr;
    head->batch_count_ = count;
    head->batch_tail_ = tail;
    return reinterpret_cast<PacketBatch*>(head);
  }
  static PacketBatch* make_from_packet(Packet* packet) { return make_from_simple_list(packet, packet, 1); }

  Packet* first() { return reinterpret_cast<Packet*>(this); }
  Packet* tail() { return first()->batch_tail_; }
  unsigned count() { return first()->batch_count_; }
  void kill();
};

// Visits each packet; the body may pass it on or kill it.
// NOLINTBEGIN(bugprone-macro-parentheses): the second argument is a name to declare
#define FOR_EACH_PACKET_SAFE(batch, packet)                     \
  for (Packet* packet = (batch)->first(), *following = nullptr; \
       packet && (following = packet->next(), true); packet = following)
// NOLINTEND(bugprone-macro-parentheses)

inline void PacketBatch::kill() { FOR_EACH_PACKET_SAFE(this, packet) packet->kill(); }
