#pragma once

#include <click/timestamp.hh>
#include <algorithm>
#include <cstdint>
#include <cstring>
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

  const unsigned char* data() const { return data_; }
  uint32_t length() const { return length_; }
  uint32_t headroom() const { return data_ - buffer_.get(); }
  uint32_t tailroom() const { return capacity_ - headroom() - length_; }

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

  // Holds a full Ethernet frame with its headroom, so that nearly every packet can come from the pool.
#ifdef PASSGATE_FUZZ
  static constexpr uint32_t kPooledCapacity = 0;  // so that ASan knows where each packet ends
#else
  static constexpr uint32_t kPooledCapacity = 2048;
#endif
  static constexpr unsigned kMaxPooled = 4096;

  Packet() = default;
  static WritablePacket* allocate(uint32_t capacity);
  void make_room(uint32_t headroom, uint32_t tailroom);

  // Killed packets, the latest first: its buffer is the likeliest to be in the cache.
  static inline Packet* pool_ = nullptr;
  static inline unsigned pooled_ = 0;

  unsigned char* data_ = nullptr;
  Packet* next_ = nullptr;
  Timestamp timestamp_;
  uint32_t length_ = 0;
  uint32_t extra_length_ = 0;
  uint32_t capacity_ = 0;
  unsigned batch_count_ = 0;
  Packet* batch_tail_ = nullptr;
  std::unique_ptr<unsigned char[]> buffer_;
};

class WritablePacket : public Packet {
 public:
  unsigned char* data() const { return data_; }
};

inline WritablePacket* Packet::uniqueify() { return static_cast<WritablePacket*>(this); }

inline WritablePacket* Packet::make(uint32_t headroom, const void* data, uint32_t length, uint32_t tailroom) {
  Packet* packet = pool_;
  if (packet && headroom + length + tailroom <= kPooledCapacity) {
    pool_ = packet->next_;
    pooled_--;
  } else {
    packet = allocate(headroom + length + tailroom);
  }
  packet->data_ = packet->buffer_.get() + headroom;
  packet->next_ = nullptr;
  packet->timestamp_ = {};
  packet->length_ = length;
  packet->extra_length_ = 0;
  if (data) std::memcpy(packet->data_, data, length);
  return packet->uniqueify();
}

inline void Packet::kill() {
  if (capacity_ != kPooledCapacity || pooled_ == kMaxPooled) return delete uniqueify();
  next_ = pool_;
  pool_ = this;
  pooled_++;
}

inline void Packet::pull(uint32_t bytes) {
  bytes = std::min(bytes, length_);
  data_ += bytes;
  length_ -= bytes;
}

inline void Packet::take(uint32_t bytes) { length_ -= std::min(bytes, length_); }
