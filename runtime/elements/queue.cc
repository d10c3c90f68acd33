// From push to pull, and back.
#include <algorithm>

#include "runtime/elements/standard.hh"

namespace engine {

// Queue([CAPACITY]): stores packets in order. Those that find it full leave by output 1, or are discarded.
class Queue : public StandardElement {
 public:
  const char* class_name() const override { return "Queue"; }
  const char* port_count() const override { return PORTS_1_1X2; }
  const char* processing() const override { return "h/lh"; }
  bool stores_packets() const override { return true; }
  void wake_on_packets(Task* task) override { listeners_.push_back(task); }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    int capacity = 1000;
    int result = Args(conf, this, errh).read_p("CAPACITY", capacity).complete();
    capacity_ = capacity;
    return result;
  }

  void add_handlers() override {
    add_number_handler("capacity", capacity_);
    add_number_handler("drops", drops_);
    add_number_handler("highwater_length", highwater_);
    add_read_handler("length", [](Element* queue, void*) -> String {
      return std::to_string(static_cast<Queue*>(queue)->packets_.count());
    });
    add_action_handler("reset_counts", [this] {
      drops_ = 0;
      highwater_ = packets_.count();
    });
  }

  void cleanup(CleanupStage) override {
    while (Packet* packet = pull(0)) packet->kill();
  }

  void push_batch(int, PacketBatch* batch) override {
    if (packets_.count() == 0) {
      for (Task* task : listeners_) task->reschedule();
    }
    PacketList overflow;
    if (packets_.count() + batch->count() <= capacity_) {
      packets_.add(batch);
    } else {
      FOR_EACH_PACKET_SAFE(batch, packet) {
        PacketList& place = packets_.count() < capacity_ ? packets_ : overflow;
        place.add(packet);
      }
    }
    highwater_ = std::max<uint64_t>(highwater_, packets_.count());
    drops_ += overflow.count();
    send(1, overflow);
  }

  Packet* pull(int) override { return packets_.take_one(); }
  PacketBatch* pull_batch(int, unsigned max) override { return packets_.take(max); }

 private:
  PacketList packets_;
  std::vector<Task*> listeners_;
  uint64_t capacity_ = 0;
  uint64_t drops_ = 0;
  uint64_t highwater_ = 0;
};

// Unqueue([BURST]): pulls up to BURST packets at each turn, and pushes them on.
class Unqueue : public StandardElement {
 public:
  const char* class_name() const override { return "Unqueue"; }
  const char* port_count() const override { return PORTS_1_1; }
  const char* processing() const override { return PULL_TO_PUSH; }
  void add_handlers() override { add_number_handler("count", count_); }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    if (Args(conf, this, errh).read_p("BURST", burst_).complete() < 0) return -1;
    return burst_ > 0 ? 0 : errh->error("BURST: must be at least 1");
  }

  int initialize(ErrorHandler*) override {
    start_pulling(task_);
    return 0;
  }

  bool run_task(Task*) override {
    PacketBatch* batch = input(0).pull_batch(burst_);
    if (!batch) return false;
    count_ += batch->count();
    output_push_batch(0, batch);
    task_.reschedule();
    return true;
  }

 private:
  Task task_{this};
  uint16_t burst_ = 1;
  uint64_t count_ = 0;
};

EXPORT_ELEMENT(Queue)
EXPORT_ELEMENT(Unqueue)

}  // namespace engine
