#include "runtime/elements/ring.hh"

#include <sys/mman.h>
#include <sys/socket.h>
#include <cerrno>

namespace engine {

ReceiveRing::~ReceiveRing() {
  if (memory_) munmap(memory_, kBlocks * kBlockBytes);
}

bool ReceiveRing::attach(int socket) {
  socket_ = socket;
  auto set = [socket](int name, const auto& value) {
    return setsockopt(socket, SOL_PACKET, name, &value, sizeof value) == 0;
  };
  if (!set(PACKET_VERSION, int{TPACKET_V2}) || !set(PACKET_COPY_THRESH, 1) ||
      !set(PACKET_RX_RING, tpacket_req{kBlockBytes, kBlocks, kSlotBytes, kSlots})) {
    return false;
  }
  void* memory = mmap(nullptr, kBlocks * kBlockBytes, PROT_READ | PROT_WRITE, MAP_SHARED, socket, 0);
  if (memory != MAP_FAILED) memory_ = static_cast<unsigned char*>(memory);
  return memory_;
}

WritablePacket* ReceiveRing::copy_front(uint32_t headroom, uint32_t limit) {
  const tpacket2_hdr& header = *slot(next_);
  const auto* start = reinterpret_cast<const unsigned char*>(&header);
  const auto* sender = reinterpret_cast<const sockaddr_ll*>(start + TPACKET_ALIGN(sizeof header));
  uint32_t length = std::min(header.tp_len, limit);
  bool in_slot = length <= header.tp_snaplen;
  WritablePacket* packet = Packet::make(headroom, in_slot ? start + header.tp_mac : nullptr, length, 0);
  packet->set_extra_length(header.tp_len - length);

  // The queued frame is taken even where the slot has enough of it, so that the two stay in step.
  bool complete = ((header.tp_status & TP_STATUS_COPY) && take_queued(packet)) || in_slot;
  bool outgoing = sender->sll_pkttype == PACKET_OUTGOING;
  if (complete && !outgoing) return packet;
  if (!outgoing) drops_++;
  packet->kill();
  return nullptr;
}

bool ReceiveRing::take_queued(WritablePacket* packet) const {
  ssize_t size = 0;
  do {  // news of a link that went down comes before the frames, once
    size = recv(socket_, packet->data(), packet->length(), 0);
  } while (size < 0 && errno == ENETDOWN);
  return size == packet->length();
}

void ReceiveRing::pop() {
  __atomic_store_n(&slot(next_)->tp_status, TP_STATUS_KERNEL, __ATOMIC_RELEASE);
  next_ = (next_ + 1) % kSlots;

  // Another core has written the slots, and they lie too far apart for the processor to see the pattern.
  constexpr unsigned kAhead = 4;
  if (!front()) return;
  const auto* later = reinterpret_cast<const unsigned char*>(slot((next_ + kAhead) % kSlots));
  for (unsigned line = 0; line < 3; line++) __builtin_prefetch(later + 64 * line);
}

uint64_t ReceiveRing::drops() {
  tpacket_stats since_last_read{};
  socklen_t size = sizeof since_last_read;
  getsockopt(socket_, SOL_PACKET, PACKET_STATISTICS, &since_last_read, &size);
  return drops_ += since_last_read.tp_drops;
}

}  // namespace engine
