#pragma once

#include <click/config.h>
#include <click/handler.hh>
#include <click/packetbatch.hh>
#include <click/string.hh>
#include <click/vector.hh>
#include <map>

class Task;
class Timer;
namespace engine {
class Router;
}

class Element {
 public:
  static constexpr const char* PORTS_0_0 = "0/0";
  static constexpr const char* PORTS_0_1 = "0/1";
  static constexpr const char* PORTS_1_0 = "1/0";
  static constexpr const char* PORTS_1_1 = "1/1";
  static constexpr const char* PORTS_1_1X2 = "1/1-2";
  static constexpr const char* AGNOSTIC = "a/a";
  static constexpr const char* PUSH = "h/h";
  static constexpr const char* PULL = "l/l";
  static constexpr const char* PULL_TO_PUSH = "l/h";
  enum ConfigurePhase { CONFIGURE_PHASE_INFO = 20, CONFIGURE_PHASE_DEFAULT = 100 };
  enum CleanupStage { CLEANUP_CONFIGURED, CLEANUP_ROUTER_INITIALIZED };

  class Port {
   public:
    void push(Packet* packet) const { peer_->push(port_, packet); }
    void push_batch(PacketBatch* batch) const { peer_->push_batch(port_, batch); }
    Packet* pull() const { return peer_->pull(port_); }
    PacketBatch* pull_batch(unsigned max) const { return peer_->pull_batch(port_, max); }
    // The other end of a push output or a pull input; null for every other port.
    Element* element() const { return peer_; }

   private:
    friend class engine::Router;
    Element* peer_ = nullptr;
    int port_ = 0;
  };

  Element() = default;
  Element(const Element&) = delete;
  Element& operator=(const Element&) = delete;
  virtual ~Element() = default;

  virtual const char* class_name() const = 0;
  // "INPUTS/OUTPUTS", each a number or a range whose ends may be left open.
  virtual const char* port_count() const { return PORTS_0_0; }
  // "INPUTS/OUTPUTS", with a letter for each port: h push, l pull, a agnostic. The last letter repeats.
  virtual const char* processing() const { return AGNOSTIC; }
  // "x/y" says that no packet travels from an input to an output.
  virtual const char* flow_code() const { return "x/x"; }
  virtual int configure_phase() const { return CONFIGURE_PHASE_DEFAULT; }
  virtual void* cast(const char* name);

  virtual int configure(Vector<String>& conf, ErrorHandler* errh);
  virtual void add_handlers() {}
  virtual int initialize(ErrorHandler*) { return 0; }
  virtual void cleanup(CleanupStage) {}

  virtual void push(int port, Packet* packet);
  virtual void push_batch(int port, PacketBatch* batch);
  virtual Packet* pull(int port);
  // At most `max` packets; null if there are none.
  virtual PacketBatch* pull_batch(int port, unsigned max);
  virtual Packet* simple_action(Packet* packet) { return packet; }
  virtual bool run_task(Task*) { return false; }
  virtual void run_timer(Timer*) {}

  const String& name() const { return name_; }
  int ninputs() const { return inputs_.size(); }
  int noutputs() const { return outputs_.size(); }
  const Port& input(int port) const { return inputs_[port]; }
  const Port& output(int port) const { return outputs_[port]; }
  bool input_is_pull(int port) const { return inputs_[port].element(); }
  bool output_is_push(int port) const { return outputs_[port].element(); }
  void checked_output_push(int port, Packet* packet) const;

  void add_read_handler(const char* name, ReadHandlerCallback read, void* user_data = nullptr, int flags = 0);
  void add_write_handler(const char* name, WriteHandlerCallback write, void* user_data = nullptr,
                         int flags = 0);
  void set_handler(const char* name, int flags, HandlerCallback callback);

  // Only this engine has the rest.
  engine::Router* router() const { return router_; }
  Handler& handler(const std::string& name) { return handlers_[name]; }
  // Asks for the task to be scheduled whenever a pull that found nothing may find something again.
  virtual void wake_on_packets(Task* task);
  // Whether packets pushed here wait, and may overflow, instead of going on at once.
  virtual bool stores_packets() const { return false; }

 private:
  friend class engine::Router;
  engine::Router* router_ = nullptr;
  String name_;
  Vector<Port> inputs_;
  Vector<Port> outputs_;
  std::map<std::string, Handler> handlers_;
};
