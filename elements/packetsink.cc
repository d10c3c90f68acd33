#include <click/config.h>
#include "packetsink.hh"

#include "arguments.hh"

CLICK_DECLS

void PacketSink::push(int, Packet* packet) {
  count_.fetch_add(1, std::memory_order_relaxed);
  packet->kill();
}

#if HAVE_BATCH
void PacketSink::push_batch(int, PacketBatch* batch) {
  count_.fetch_add(batch->count(), std::memory_order_relaxed);
  batch->kill();
}
#endif

void PacketSink::add_handlers() {
  add_read_handler("count", [](Element* element, void*) {
    return number_text(static_cast<PacketSink*>(element)->count_.load());
  });
  add_write_handler("reset_counts", [](const String&, Element* element, void*, ErrorHandler*) {
    static_cast<PacketSink*>(element)->count_ = 0;
    return 0;
  });
}

CLICK_ENDDECLS
EXPORT_ELEMENT(PacketSink)
