#include <click/packet.hh>

WritablePacket* Packet::allocate(uint32_t capacity) {
  auto* packet = new WritablePacket;
  packet->make_room(0, capacity);
  return packet;
}

Packet* Packet::clone() const {
  Packet* copy = make(headroom(), data(), length_, 0);
  copy->copy_annotations(this);
  return copy;
}

WritablePacket* Packet::push(uint32_t bytes) {
  if (bytes > headroom()) make_room(bytes, 0);
  data_ -= bytes;
  length_ += bytes;
  return uniqueify();
}

WritablePacket* Packet::put(uint32_t bytes) {
  if (bytes > tailroom()) make_room(headroom(), bytes);
  length_ += bytes;
  return uniqueify();
}

void Packet::make_room(uint32_t headroom, uint32_t tailroom) {
  capacity_ = std::max(headroom + length_ + tailroom, kPooledCapacity);
  std::unique_ptr<unsigned char[]> buffer(new unsigned char[capacity_]);
  if (length_) std::memcpy(buffer.get() + headroom, data_, length_);
  buffer_ = std::move(buffer);
  data_ = buffer_.get() + headroom;
}
