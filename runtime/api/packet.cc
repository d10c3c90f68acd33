#include <click/packet.hh>
#include <algorithm>
#include <cstring>
#include <vector>

namespace {

// Holds a full Ethernet frame with its headroom, so that nearly every packet can come from the pool.
constexpr uint32_t kPooledCapacity = 2048;
constexpr size_t kMaxPooled = 4096;

std::vector<std::unique_ptr<WritablePacket>> pool;

}  // namespace

WritablePacket* Packet::make(uint32_t headroom, const void* data, uint32_t length, uint32_t tailroom) {
  WritablePacket* packet = pool.empty() ? new WritablePacket : pool.back().release();
  if (!pool.empty()) pool.pop_back();
  packet->length_ = packet->extra_length_ = 0;
  packet->timestamp_ = {};
  packet->next_ = nullptr;
  if (packet->capacity_ < headroom + length + tailroom || !packet->buffer_) {
    packet->make_room(headroom, length + tailroom);
  }
  packet->headroom_ = headroom;
  packet->length_ = length;
  if (data) std::memcpy(packet->data(), data, length);
  return packet;
}

void Packet::kill() {
  std::unique_ptr<WritablePacket> self(uniqueify());
  if (capacity_ == kPooledCapacity && pool.size() < kMaxPooled) pool.push_back(std::move(self));
}

Packet* Packet::clone() const {
  Packet* copy = make(headroom_, data(), length_, 0);
  copy->copy_annotations(this);
  return copy;
}

WritablePacket* Packet::push(uint32_t bytes) {
  if (bytes > headroom_) make_room(bytes, 0);
  headroom_ -= bytes;
  length_ += bytes;
  return uniqueify();
}

WritablePacket* Packet::put(uint32_t bytes) {
  if (bytes > tailroom()) make_room(headroom_, bytes);
  length_ += bytes;
  return uniqueify();
}

void Packet::pull(uint32_t bytes) {
  bytes = std::min(bytes, length_);
  headroom_ += bytes;
  length_ -= bytes;
}

void Packet::take(uint32_t bytes) { length_ -= std::min(bytes, length_); }

void Packet::make_room(uint32_t headroom, uint32_t tailroom) {
  capacity_ = std::max(headroom + length_ + tailroom, kPooledCapacity);
  std::unique_ptr<unsigned char[]> buffer(new unsigned char[capacity_]);
  if (length_) std::memcpy(buffer.get() + headroom, data(), length_);
  buffer_ = std::move(buffer);
  headroom_ = headroom;
}
