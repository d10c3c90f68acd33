// Elements that pass, count, copy or discard packets.
#include "runtime/elements/standard.hh"

namespace engine {

// Null: passes packets on.
class Null : public StandardElement {
 public:
  const char* class_name() const override { return "Null"; }
  const char* port_count() const override { return PORTS_1_1; }
};

// Idle: gives nothing and discards everything, on any number of ports.
class Idle : public StandardElement {
 public:
  const char* class_name() const override { return "Idle"; }
  const char* port_count() const override { return "-/-"; }
  const char* flow_code() const override { return "x/y"; }
  void push_batch(int, PacketBatch* batch) override { batch->kill(); }
  Packet* pull(int) override { return nullptr; }
  void wake_on_packets(Task*) override {}
};

// Discard: discards packets, and pulls them if nothing pushes.
class Discard : public StandardElement {
 public:
  const char* class_name() const override { return "Discard"; }
  const char* port_count() const override { return PORTS_1_0; }

  void add_handlers() override {
    add_number_handler("count", count_);
    add_action_handler("reset_counts", [this] { count_ = 0; });
  }

  int initialize(ErrorHandler*) override {
    if (input_is_pull(0)) start_pulling(task_);
    return 0;
  }

  void push_batch(int, PacketBatch* batch) override {
    count_ += batch->count();
    batch->kill();
  }

  bool run_task(Task*) override {
    Packet* packet = input(0).pull();
    if (!packet) return false;
    push(0, packet);
    task_.reschedule();
    return true;
  }

 private:
  Task task_{this};
  uint64_t count_ = 0;
};

// Counter: counts the packets and bytes that pass.
class Counter : public StandardElement {
 public:
  const char* class_name() const override { return "Counter"; }
  const char* port_count() const override { return PORTS_1_1; }

  void add_handlers() override {
    add_number_handler("count", count_);
    add_number_handler("byte_count", bytes_);
    for (const char* name : {"reset", "reset_counts"})
      add_action_handler(name, [this] { count_ = bytes_ = 0; });
  }

  Packet* simple_action(Packet* packet) override {
    count_++;
    bytes_ += packet->length();
    return packet;
  }

  void push_batch(int, PacketBatch* batch) override {
    FOR_EACH_PACKET_SAFE(batch, packet) Counter::simple_action(packet);
    output_push_batch(0, batch);
  }

 private:
  uint64_t count_ = 0;
  uint64_t bytes_ = 0;
};

// Tee([N]): sends a copy of each packet to every output.
class Tee : public StandardElement {
 public:
  const char* class_name() const override { return "Tee"; }
  const char* port_count() const override { return "1/1-"; }
  const char* processing() const override { return PUSH; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    int arms = noutputs();
    if (Args(conf, this, errh).read_p("N", arms).complete() < 0) return -1;
    return arms == noutputs() ? 0 : errh->error("N is %d, but %d outputs are connected", arms, noutputs());
  }

  // One packet at a time, so that outputs which meet again keep Click's order.
  void push_batch(int, PacketBatch* batch) override {
    FOR_EACH_PACKET_SAFE(batch, packet) {
      for (int port = 0; port < noutputs() - 1; port++) output(port).push(packet->clone());
      output(noutputs() - 1).push(packet);
    }
  }
};

EXPORT_ELEMENT(Null)
EXPORT_ELEMENT(Idle)
EXPORT_ELEMENT(Discard)
EXPORT_ELEMENT(Counter)
EXPORT_ELEMENT(Tee)

}  // namespace engine
