// A push is a call, so a packet that went round a loop for ever would overflow the stack, or never return.
#pragma once

#include <click/element.hh>
#include <cstdint>

#include "runtime/language/graph.hh"

namespace engine {

// For each connection of the graph, whether it closes a loop of push connections. No loop is without one.
std::vector<bool> find_loop_closers(const Graph& graph, const std::vector<bool>& pull);

// Stands in a connection that closes a loop, so that no other connection pays for the check. It passes
// packets on until the loops have taken their share of the stack, and then fails the router.
class LoopGuard : public Element {
 public:
  // One for all the guards of a router, since one loop may lead into another.
  struct Descent {
    size_t depth = 0;
    uintptr_t first_frame = 0;
    bool too_deep = false;
  };

  LoopGuard(const Element* target, Descent& descent) : target_(target), descent_(descent) {}

  const char* class_name() const override { return "LoopGuard"; }
  void push(int port, Packet* packet) override;
  void push_batch(int port, PacketBatch* batch) override;

 private:
  template <typename Packets, typename Pass>
  void descend(Packets* packets, Pass pass);

  const Element* target_;
  Descent& descent_;
};

}  // namespace engine
