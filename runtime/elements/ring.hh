// The memory in which Linux leaves a packet socket's frames, so that taking them needs no system call.
#pragma once

#include <click/packet.hh>
#include <linux/if_packet.h>

namespace engine {

// This is TPACKET_V2, with a slot for each frame. V3 packs frames tighter, but shows none until a whole block
// is full or a millisecond has passed.
class ReceiveRing {
 public:
  ReceiveRing() = default;
  ReceiveRing(const ReceiveRing&) = delete;
  ReceiveRing& operator=(const ReceiveRing&) = delete;
  ~ReceiveRing();

  // Call this before binding the socket: a frame that came earlier would be taken for a later one. On
  // failure, errno says why.
  bool attach(int socket);

  // The oldest frame's slot; null if there is none.
  const tpacket2_hdr* front() const {
    return __atomic_load_n(&slot(next_)->tp_status, __ATOMIC_ACQUIRE) & TP_STATUS_USER ? slot(next_)
                                                                                       : nullptr;
  }
  // At most `limit` bytes of that frame; null if it is outgoing or was lost. Call it once for each frame.
  WritablePacket* copy_front(uint32_t headroom, uint32_t limit);
  void pop();

  // How many frames have found no room so far.
  uint64_t drops();

 private:
  // A slot holds a full Ethernet frame with its tags. Linux leaves a longer one in the socket's own queue.
  static constexpr unsigned kSlotBytes = 1600;
  static constexpr unsigned kBlockBytes = 64 << 10;
  static constexpr unsigned kSlotsPerBlock = kBlockBytes / kSlotBytes;
  // 6 MiB, which is never swapped. At 100,000 frames a second that covers 38 ms, and a virtual machine can
  // take 15 ms to map one huge page.
  static constexpr unsigned kBlocks = 96;
  static constexpr unsigned kSlots = kBlocks * kSlotsPerBlock;

  tpacket2_hdr* slot(unsigned index) const {
    return reinterpret_cast<tpacket2_hdr*>(memory_ + index / kSlotsPerBlock * kBlockBytes +
                                           index % kSlotsPerBlock * kSlotBytes);
  }
  bool take_queued(WritablePacket* packet) const;

  int socket_ = -1;
  unsigned char* memory_ = nullptr;
  unsigned next_ = 0;
  uint64_t drops_ = 0;
};

}  // namespace engine
