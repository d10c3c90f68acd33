#include <click/config.h>
#include "frameelement.hh"

#include <click/error.hh>

#include <cerrno>
#include <cstdio>
#include <cstring>

#include <utility>

#include "arguments.hh"

CLICK_DECLS

using passgate::Exit;
using passgate::Frame;
using passgate::kMaxBatch;

namespace {

// FastClick frees a batch into its pool of 2,048-byte buffers, whatever their size, and takes none out for a
// larger packet. So the pool would grow by each large buffer, unless that has a destructor.
void keep_out_of_pool([[maybe_unused]] Packet* packet) {
#if HAVE_BATCH_RECYCLE
  constexpr uint32_t kPooledSize = 2048;
  if (packet->buffer_length() <= kPooledSize || packet->buffer_destructor()) return;
#if HAVE_DPDK
  if (dpdk_enabled) return;  // the buffer is from DPDK's heap
#endif
  packet->set_buffer_destructor([](unsigned char* buffer, size_t, void*) { delete[] buffer; });
#endif
}

}  // namespace

// Sends packets on in their order. Where the engine has batches, a run for one port travels as one.
class FrameElement::Sender {
 public:
  explicit Sender(FrameElement& element)
      : element_(element),
        ports_{0, element.noutputs() > 1 ? 1 : 0,
               element.drop_port_ < element.noutputs() ? element.drop_port_ : kDiscard, kDiscard} {}
  ~Sender() { flush(); }

  void send(Exit exit, Packet* packet) {
    int port = ports_[static_cast<size_t>(exit)];
    if (port == kDiscard) return packet->kill();
    keep_out_of_pool(packet);
#if HAVE_BATCH
    if (element_.in_batch_mode == BATCH_MODE_YES) {
      if (port != port_) flush();
      if (count_++ == 0) {
        first_ = packet;
      } else {
        last_->set_next(packet);
      }
      last_ = packet;
      port_ = port;
      return;
    }
#endif
    element_.output(port).push(packet);
  }

 private:
  void flush() {
#if HAVE_BATCH
    if (count_ == 0) return;
    last_->set_next(nullptr);
    element_.output_push_batch(port_,
                               PacketBatch::make_from_simple_list(first_, last_, std::exchange(count_, 0)));
#endif
  }

  static constexpr int kDiscard = -1;

  FrameElement& element_;
  int ports_[4];  // by Exit
#if HAVE_BATCH
  int port_ = 0;
  Packet* first_ = nullptr;
  Packet* last_ = nullptr;
  unsigned count_ = 0;
#endif
};

namespace {

WritablePacket* make_packet(const uint8_t* data, size_t length, unsigned headroom, const Packet* like) {
  WritablePacket* packet = Packet::make(headroom, data, length, 0);
  if (packet) packet->set_timestamp_anno(like->timestamp_anno());
  return packet;
}

// Gives the packet the bounds that its frame now has. They lie within its buffer, so it is never replaced.
Packet* fit(WritablePacket* packet, const Frame& frame) {
  if (frame.data == packet->data() && frame.length == packet->length()) return packet;
  if (frame.data < packet->data()) packet = packet->push(packet->data() - frame.data);
  packet->pull(frame.data - packet->data());
  packet->take(packet->length() - frame.length);
  return packet;
}

}  // namespace

int FrameElement::configure(Vector<String>& conf, ErrorHandler* errh) {
  Args args(conf, this, errh);
  args.read("TRACE", StringArg(), trace_name_);
  return configure_from(args);
}

int FrameElement::initialize(ErrorHandler* errh) {
  if (trace_name_.empty()) return 0;
  trace_.open(trace_name_.c_str());
  return trace_ ? 0 : errh->error("TRACE: %s: %s", trace_name_.c_str(), std::strerror(errno));
}

void FrameElement::push(int, Packet* packet) { handle(&packet, 1); }

#if HAVE_BATCH
void FrameElement::push_batch(int, PacketBatch* batch) {
  Packet* packets[kMaxBatch];
  for (Packet* next = batch->first(); next;) {
    size_t count = 0;
    for (; next && count < kMaxBatch; next = next->next()) packets[count++] = next;
    handle(packets, count);
  }
}
#endif

void FrameElement::handle(Packet* const* packets, size_t offered) {
  WritablePacket* writable[kMaxBatch];
  Frame frames[kMaxBatch];
  size_t count = 0;
  for (size_t i = 0; i < offered; i++) {
    writable[count] =
        packets[i]->headroom() >= headroom_ ? packets[i]->uniqueify() : with_headroom(packets[i]);
    if (!writable[count]) continue;  // out of memory
    __builtin_prefetch(writable[count]->data(), 1);
    frames[count] = {writable[count]->data(),
                     writable[count]->length(),
                     {},
                     {},
                     static_cast<uint64_t>(writable[count]->timestamp_anno().nsecval())};
    count++;
  }

  process(frames, count);

  // An output may lead back here, so the members must be free before anything is sent.
  size_t thread = current_thread();
  std::vector<passgate::NewFrame> made = std::move(new_frames_[thread]);
  tally_.add(thread, frames, count, made.size());
  if (!trace_name_.empty()) trace(frames, count);

  Sender sender(*this);
  auto next_made = made.begin();
  for (size_t i = 0; i < count; i++) {
    for (; next_made != made.end() && next_made->cause == i; ++next_made) {
      Packet* packet = make_packet(next_made->bytes.data(), next_made->bytes.size(), headroom_, writable[i]);
      if (packet) sender.send(next_made->exit, packet);
    }
    sender.send(frames[i].exit, fit(writable[i], frames[i]));
  }
}

// A full disk ends the trace, and not the forwarding.
void FrameElement::trace(const Frame* frames, size_t count) {
  std::lock_guard lock(trace_lock_);
  if (!trace_) return;
  for (size_t i = 0; i < count; i++) trace_ << name_of(frames[i].reason) << '\n';
  if (trace_.flush()) return;
  std::fprintf(stderr, "%s: warning: TRACE %s ends here: %s\n", name().c_str(), trace_name_.c_str(),
               std::strerror(errno));
}

void FrameElement::send_new(const std::vector<uint8_t>& bytes) {
  constexpr unsigned kHeadroom = 32;
  WritablePacket* packet = Packet::make(kHeadroom, bytes.data(), bytes.size(), 0);
  if (!packet) return;
  packet->set_timestamp_anno(Timestamp::now());
  Sender(*this).send(Exit::onward, packet);
}

WritablePacket* FrameElement::with_headroom(Packet* packet) const {
  WritablePacket* roomy = make_packet(packet->data(), packet->length(), headroom_, packet);
  if (roomy) roomy->copy_annotations(packet);
  packet->kill();
  return roomy;
}

passgate::Tally::Totals FrameElement::totals(Element* element) {
  return static_cast<FrameElement*>(element)->tally_.totals();
}

void FrameElement::add_handlers() {
  add_read_handler("count", [](Element* self, void*) { return number_text(totals(self).count()); });
  add_read_handler("made", [](Element* self, void*) { return number_text(totals(self).made()); });
  add_read_handler("verdicts", [](Element* self, void*) { return to_click(totals(self).verdicts()); });
  add_read_handler("reasons", [](Element* self, void*) { return to_click(totals(self).reasons()); });
  add_read_handler("spared", [](Element* self, void*) { return to_click(totals(self).spared()); });
  add_read_handler("tally", [](Element* self, void*) { return to_click(totals(self).pairs()); });
  add_write_handler("reset", [](const String&, Element* self, void*, ErrorHandler*) {
    static_cast<FrameElement*>(self)->reset_counters();
    return 0;
  });
}

CLICK_ENDDECLS
ELEMENT_PROVIDES(FrameElement)
