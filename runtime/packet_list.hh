#pragma once

#include <click/packetbatch.hh>
#include <utility>

namespace engine {

// Packets in order, linked through themselves. A whole batch joins or leaves without a look at its packets.
class PacketList {
 public:
  // Calls `next` until it gives null, or `max` times.
  template <typename Next>
  static PacketBatch* gather(unsigned max, Next next) {
    PacketList list;
    for (Packet* packet = nullptr; list.count() < max && (packet = next());) list.add(packet);
    return list.take_all();
  }

  unsigned count() const { return count_; }

  void add(Packet* packet) { join(packet, packet, 1); }
  void add(PacketBatch* batch) { join(batch->first(), batch->tail(), batch->count()); }

  // These give null if the list is empty.
  Packet* take_one() {
    if (count_ == 0) return nullptr;
    count_--;
    return std::exchange(first_, first_->next());
  }

  PacketBatch* take_all() {
    return count_ ? PacketBatch::make_from_simple_list(first_, last_, std::exchange(count_, 0)) : nullptr;
  }

  PacketBatch* take(unsigned max) {
    return count_ <= max ? take_all() : gather(max, [this] { return take_one(); });
  }

 private:
  void join(Packet* first, Packet* last, unsigned count) {
    if (count_ == 0) {
      first_ = first;
    } else {
      last_->set_next(first);
    }
    last_ = last;
    count_ += count;
  }

  Packet* first_ = nullptr;
  Packet* last_ = nullptr;
  unsigned count_ = 0;
};

}  // namespace engine
