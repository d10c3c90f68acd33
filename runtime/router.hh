// The elements of one config: connected, configured and ready to run.
#pragma once

#include <click/element.hh>
#include <click/error.hh>
#include <memory>

#include "runtime/language/graph.hh"
#include "runtime/loop.hh"
#include "runtime/push_loops.hh"

namespace engine {

// The outcome of calling a handler, as ControlSocket numbers it.
enum class Status { ok = 200, no_element = 510, no_handler = 511, refused = 520, not_allowed = 530 };

class Router {
 public:
  // Throws ConfigError.
  explicit Router(Graph graph);
  ~Router() { clean_up(); }

  Loop& loop() { return loop_; }

  // Looks in the compound that holds the element named `from`, and then in those around it.
  Element* find(const std::string& name, std::string from = "") const;

  // Reads or writes "element.handler". The text is the parameter or the data, and then the value or the cause
  // of the failure.
  Status call(const std::string& name, Handler::Flags operation, String& text);

  // Stops the router because an element cannot go on, as with a full disk.
  void fail(const Element* element, const std::string& cause);
  // "FILE:LINE: cause" for the first such failure; empty if there was none.
  const std::string& failure() const { return failure_; }

  // Lets the elements close their files, which may be a failure too.
  void clean_up();

 private:
  void connect();
  void guard(Element::Port& output);
  void start();
  void add_global_handlers();
  ConfigError error_at(size_t index, const std::string& cause) const;

  Graph graph_;
  Loop loop_;
  std::vector<std::unique_ptr<Element>> elements_;
  LoopGuard::Descent descent_;
  std::vector<std::unique_ptr<LoopGuard>> guards_;
  std::vector<Element*> configured_;
  bool initialized_ = false;
  std::map<std::string, Handler> global_handlers_;
  std::string failure_;
};

}  // namespace engine
