#include <click/element.hh>
#include <click/args.hh>
#include <cstring>

#include "runtime/packet_list.hh"

void* Element::cast(const char* name) { return std::strcmp(name, class_name()) == 0 ? this : nullptr; }

int Element::configure(Vector<String>& conf, ErrorHandler* errh) { return Args(conf, this, errh).complete(); }

void Element::push(int port, Packet* packet) {
  if (Packet* result = simple_action(packet)) output(port).push(result);
}

void Element::push_batch(int port, PacketBatch* batch) {
  FOR_EACH_PACKET_SAFE(batch, packet) push(port, packet);
}

Packet* Element::pull(int port) {
  Packet* packet = input(port).pull();
  return packet ? simple_action(packet) : nullptr;
}

PacketBatch* Element::pull_batch(int port, unsigned max) {
  return engine::PacketList::gather(max, [this, port] { return pull(port); });
}

void Element::checked_output_push(int port, Packet* packet) const {
  if (port >= 0 && port < noutputs()) return output(port).push(packet);
  packet->kill();
}

void Element::wake_on_packets(Task* task) {
  for (const Port& port : inputs_) {
    if (port.element()) port.element()->wake_on_packets(task);
  }
}

void Element::add_read_handler(const char* name, ReadHandlerCallback read, void* user_data, int flags) {
  handler(name).flags |= flags;
  handler(name).read = [this, read, user_data](String& text, ErrorHandler*) {
    text = read(this, user_data);
    return 0;
  };
}

void Element::add_write_handler(const char* name, WriteHandlerCallback write, void* user_data, int flags) {
  handler(name).flags |= flags;
  handler(name).write = [this, write, user_data](String& text, ErrorHandler* errh) {
    return write(text, this, user_data, errh);
  };
}

void Element::set_handler(const char* name, int flags, HandlerCallback callback) {
  Handler* entry = &handler(name);
  auto call = [this, flags, callback, entry](int operation) -> Handler::Call {
    if (!(flags & operation)) return nullptr;
    return [this, callback, entry, operation](String& text, ErrorHandler* errh) {
      return callback(operation, text, this, entry, errh);
    };
  };
  *entry = {call(Handler::f_read), call(Handler::f_write), flags};
}
