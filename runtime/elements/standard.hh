// What the engine's own elements share.
#pragma once

#include <click/args.hh>
#include <click/batchelement.hh>
#include <click/task.hh>
#include <utility>

#include "runtime/packet_list.hh"

namespace engine {

// Takes a single packet as a batch of one, so that a subclass with a push input writes only push_batch.
class StandardElement : public BatchElement {
 public:
  void push(int port, Packet* packet) final { push_batch(port, PacketBatch::make_from_packet(packet)); }
  void push_batch(int, PacketBatch* batch) override { checked_output_push_batch(0, batch); }

 protected:
  // Empties the list through an output. Packets for one that is not there are discarded.
  void send(int port, PacketList& packets) const {
    if (packets.count()) checked_output_push_batch(port, packets.take_all());
  }

  // Sends each packet to the port that `choose` gives it, in order, with neighbours kept together.
  template <typename Choose>
  void sort_batch(PacketBatch* batch, Choose choose) {
    PacketList run;
    int port = 0;
    FOR_EACH_PACKET_SAFE(batch, packet) {
      int chosen = choose(packet);
      if (chosen != port) send(std::exchange(port, chosen), run);
      run.add(packet);
    }
    send(port, run);
  }

  // Has the task run at the start, and whenever there may be something to pull.
  void start_pulling(Task& task) {
    task.initialize(this, true);
    Element::wake_on_packets(&task);
  }

  void add_number_handler(const char* name, const uint64_t& number) {
    handler(name).read = [&number](String& text, ErrorHandler*) {
      text = std::to_string(number);
      return 0;
    };
  }

  void add_action_handler(const char* name, std::function<void()> action) {
    handler(name).write = [action = std::move(action)](String&, ErrorHandler*) {
      action();
      return 0;
    };
  }
};

}  // namespace engine
