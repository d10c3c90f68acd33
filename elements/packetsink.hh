#pragma once

#include <atomic>

#include "frameelement.hh"

CLICK_DECLS

/*
=c

PacketSink()

=s passgate

counts packets and frees them

=d

Takes the place of Discard behind ToDevice. FastClick frees a batch into its pool of 2,048-byte buffers,
whatever their size, and a FromDevice with a larger SNAPLEN never takes them out again. So the pool would grow
by a buffer for each packet, up to 135,000 of them. This element frees packets one by one, which sorts them by
size.

=h count read-only
Packets taken in.

=h reset_counts write-only
Zeroes it.

=a Discard, ToDevice
*/
class PacketSink : public EngineElement {
 public:
  const char* class_name() const override { return "PacketSink"; }
  const char* port_count() const override { return "1/0"; }
  const char* processing() const override { return PUSH; }
  void add_handlers() override;

  void push(int port, Packet* packet) override;
#if HAVE_BATCH
  void push_batch(int port, PacketBatch* batch) override;
#endif

 private:
  std::atomic<uint64_t> count_{0};
};

CLICK_ENDDECLS
