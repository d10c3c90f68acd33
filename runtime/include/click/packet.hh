#pragma once

#include <click/timestamp.hh>
#include <cstdint>
#include <memory>

class WritablePacket;

// A frame and its annotations. Whoever holds a packet passes it on or kills it. Packets never share data
// here, so all are writable; elements must still use what uniqueify, push and put return, as Click demands.
class Packet {
 public:
  // Leaves the contents unset if data is null.
  static WritablePacket* make(uint32_t headroom, const void* data, uint32_t length, uint32_t tailroom);
  Packet* clone() const;
  WritablePacket* uniqueify();
  void kill();

  const unsigned char* data() const { return buffer_.get() + headroom_; }
  uint32_t length() const { return length_; }
  uint32_t headroom() const { return headroom_; }
  uint32_t tailroom() const { return capacity_ - headroom_ - length_; }

  WritablePacket* push(uint32_t bytes);  // grows at the front
  WritablePacket* put(uint32_t bytes);   // grows at the back
  void pull(uint32_t bytes);             // shrinks at the front
  void take(uint32_t bytes);             // shrinks at the back

  const Timestamp& timestamp_anno() const { return timestamp_; }
  void set_timestamp_anno(const Timestamp& time) { timestamp_ = time; }
  void copy_annotations(const Packet* other) {
    timestamp_ = other->timestamp_;
    extra_length_ = other->extra_length_;
  }

  // The next packet in a batch.
  Packet* next() const { return next_; }
  void set_next(Packet* packet) { next_ = packet; }

  // How many bytes a capture left off. Only this engine has these.
  uint32_t extra_length() const { return extra_length_; }
  void set_extra_length(uint32_t bytes) { extra_length_ = bytes; }

 private:
  friend class PacketBatch;
  friend class WritablePacket;

  Packet() = default;
  void make_room(uint32_t headroom, uint32_t tailroom);

  std::unique_ptr<unsigned char[]> buffer_;
  uint32_t capacity_ = 0;
  uint32_t headroom_ = 0;
  uint32_t length_ = 0;
  uint32_t extra_length_ = 0;
  Timestamp timestamp_;
  Packet* next_ = nullptr;
  unsigned batch_count_ = 0;
};

class WritablePacket : public Packet {
 public:
  unsigned char* data() const { return buffer_.get() + headroom_; }
};

inline WritablePacket* Packet::uniqueify() { return static_cast<WritablePacket*>(this); }
