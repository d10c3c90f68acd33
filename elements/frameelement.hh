// The base of every element that handles packets, and the only code that differs between engines. It turns
// Click's packets into the core's frames and back, and counts their reasons.
#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/element.hh>
#if HAVE_BATCH
#include <click/batchelement.hh>
#endif

#include <fstream>
#include <mutex>
#include <vector>

#include "core/tally.hh"
#include "threads.hh"

CLICK_DECLS

#if HAVE_BATCH
using EngineElement = BatchElement;
#else
using EngineElement = Element;
#endif

class FrameElement : public EngineElement {
 public:
  const char* processing() const override { return PUSH; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  int initialize(ErrorHandler* errh) override;
  void add_handlers() override;

  void push(int port, Packet* packet) override;
#if HAVE_BATCH
  void push_batch(int port, PacketBatch* batch) override;
#endif

 protected:
  // Frames that go aside take output 1, or output 0 without it. Dropped ones take `drop_port` if it exists.
  explicit FrameElement(int drop_port = 2, unsigned headroom = 0)
      : drop_port_(drop_port), headroom_(headroom) {}

  // Reads the element's own arguments and completes `args`.
  virtual int configure_from(Args& args) = 0;
  // Concludes each of at most kMaxBatch frames. They are writable, and have the headroom that was asked for.
  // Several threads may be in here at once.
  virtual void process(passgate::Frame* frames, size_t count) = 0;
  virtual void reset_counters() { tally_.reset(); }

  // For `process` to add frames of its own, in the order of their causes.
  std::vector<passgate::NewFrame>& new_frames() { return new_frames_[current_thread()]; }

  // For a timer: sends a frame by output 0.
  void send_new(const std::vector<uint8_t>& bytes);

 private:
  class Sender;

  void handle(Packet* const* packets, size_t count);
  void trace(const passgate::Frame* frames, size_t count);
  WritablePacket* with_headroom(Packet* packet) const;

  static passgate::Tally::Totals totals(Element* element);

  int drop_port_;
  unsigned headroom_;
  passgate::Tally tally_{thread_count()};
  passgate::PerThread<std::vector<passgate::NewFrame>> new_frames_{thread_count()};
  String trace_name_;
  std::ofstream trace_;
  std::mutex trace_lock_;
};

CLICK_ENDDECLS
