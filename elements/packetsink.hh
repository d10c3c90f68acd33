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

Takes the place of Discard for packets that have passed no other element of Passgate. FastClick's Discard
keeps buffers of over 2,048 bytes in a pool that has no use for them. This element frees them.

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
