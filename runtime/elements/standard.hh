// What the engine's own elements share.
#pragma once

#include <click/args.hh>
#include <click/batchelement.hh>
#include <click/task.hh>
#include <utility>

namespace engine {

// Collects packets into a batch.
class BatchBuilder {
 public:
  unsigned count() const { return count_; }

  void add(Packet* packet) {
    if (count_++ == 0) {
      first_ = packet;
    } else {
      last_->set_next(packet);
    }
    last_ = packet;
  }

  // Sends what has been collected, if anything. Packets for a port that is not there are discarded.
  void send(const BatchElement& element, int port) {
    if (count_ == 0) return;
    element.checked_output_push_batch(
        port, PacketBatch::make_from_simple_list(first_, last_, std::exchange(count_, 0)));
  }

 private:
  Packet* first_ = nullptr;
  Packet* last_ = nullptr;
  unsigned count_ = 0;
};

// Takes a single packet as a batch of one, so that a subclass with a push input writes only push_batch.
class StandardElement : public BatchElement {
 public:
  void push(int port, Packet* packet) final { push_batch(port, PacketBatch::make_from_packet(packet)); }
  void push_batch(int, PacketBatch* batch) override { checked_output_push_batch(0, batch); }

 protected:
  // Sends each packet to the port that `choose` gives it, in order, with neighbours kept together.
  template <typename Choose>
  void sort_batch(PacketBatch* batch, Choose choose) {
    BatchBuilder run;
    int port = 0;
    FOR_EACH_PACKET_SAFE(batch, packet) {
      int chosen = choose(packet);
      if (chosen != port) run.send(*this, std::exchange(port, chosen));
      run.add(packet);
    }
    run.send(*this, port);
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
