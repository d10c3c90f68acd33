#include "runtime/router.hh"

#include <algorithm>
#include <numeric>

#include "runtime/classes.hh"
#include "runtime/wiring.hh"

namespace engine {
namespace {

Handler::Call constant(std::string value) {
  return [value = std::move(value)](String& text, ErrorHandler*) {
    text = value;
    return 0;
  };
}

}  // namespace

Router::Router(Graph graph) : graph_(std::move(graph)) {
  for (const Graph::Node& node : graph_.nodes) {
    Element* element = elements_.emplace_back(find_class(node.class_name)->make()).get();
    element->router_ = this;
    element->name_ = node.name;
    std::string arguments;
    for (const std::string& argument : node.arguments)
      arguments += (&argument == node.arguments.data() ? "" : ", ") + argument;
    element->handler("class").read = constant(node.class_name);
    element->handler("config").read = constant(arguments);
  }
  connect();
  add_global_handlers();
  try {
    start();
  } catch (const ConfigError&) {
    clean_up();
    throw;
  }
}

void Router::connect() {
  std::vector<bool> pull = check_wiring(graph_, elements_);
  std::vector<bool> closes_loop = find_loop_closers(graph_, pull);
  auto port = [](Vector<Element::Port>& ports, int number) -> Element::Port& {
    ports.resize(std::max(ports.size(), number + 1));
    return ports[number];
  };
  for (size_t i = 0; i < pull.size(); i++) {
    const auto& [from, to, place] = graph_.connections[i];
    Element::Port& output = port(elements_[from.element]->outputs_, from.port);
    Element::Port& input = port(elements_[to.element]->inputs_, to.port);
    Element::Port& caller = pull[i] ? input : output;
    const Endpoint& callee = pull[i] ? from : to;
    caller.peer_ = elements_[callee.element].get();
    caller.port_ = callee.port;
    if (closes_loop[i]) guard(output);
  }
}

void Router::guard(Element::Port& output) {
  Element* guard = guards_.emplace_back(std::make_unique<LoopGuard>(output.peer_, descent_)).get();
  guard->outputs_.push_back(output);
  output.peer_ = guard;
  output.port_ = 0;
}

void Router::start() {
  std::vector<size_t> order(elements_.size());
  std::iota(order.begin(), order.end(), 0);
  std::stable_sort(order.begin(), order.end(), [this](size_t a, size_t b) {
    return elements_[a]->configure_phase() < elements_[b]->configure_phase();
  });
  ErrorHandler errors;
  for (size_t i : order) {
    Vector<String> arguments(graph_.nodes[i].arguments.begin(), graph_.nodes[i].arguments.end());
    if (elements_[i]->configure(arguments, &errors) < 0 || errors.nerrors())
      throw error_at(i, errors.first_error());
    configured_.push_back(elements_[i].get());
  }
  for (size_t i : order) elements_[i]->add_handlers();
  for (size_t i : order) {
    if (elements_[i]->initialize(&errors) < 0 || errors.nerrors()) throw error_at(i, errors.first_error());
  }
  initialized_ = true;
}

void Router::clean_up() {
  for (; !configured_.empty(); configured_.pop_back()) {
    configured_.back()->cleanup(initialized_ ? Element::CLEANUP_ROUTER_INITIALIZED
                                             : Element::CLEANUP_CONFIGURED);
  }
}

void Router::add_global_handlers() {
  std::string names = std::to_string(graph_.nodes.size()) + "\n";
  for (const Graph::Node& node : graph_.nodes) names += node.name + "\n";
  global_handlers_["list"].read = constant(names);
  global_handlers_["stop"].write = [this](String& text, ErrorHandler* errh) {
    if (!text.empty()) return errh->error("stop takes no data");
    loop_.stop();
    return 0;
  };
}

Element* Router::find(const std::string& name, std::string from) const {
  for (;;) {
    size_t slash = from.rfind('/');
    std::string wanted = slash == std::string::npos ? name : from.substr(0, slash + 1) + name;
    for (const auto& element : elements_) {
      if (element->name().str() == wanted) return element.get();
    }
    if (slash == std::string::npos) return nullptr;
    from.resize(slash);
  }
}

Status Router::call(const std::string& name, Handler::Flags operation, String& text) {
  auto refuse = [&text](Status status, const std::string& cause) {
    text = cause;
    return status;
  };
  size_t dot = name.find('.');
  Element* element = dot == std::string::npos ? nullptr : find(name.substr(0, dot));
  if (dot != std::string::npos && !element)
    return refuse(Status::no_element, "no element '" + name.substr(0, dot) + "'");
  const auto& handlers = element ? element->handlers_ : global_handlers_;
  auto found = handlers.find(element ? name.substr(dot + 1) : name);
  if (found == handlers.end()) return refuse(Status::no_handler, "no '" + name + "' handler");

  const Handler& handler = found->second;
  bool reading = operation == Handler::f_read;
  const Handler::Call& callback = reading ? handler.read : handler.write;
  if (!callback)
    return refuse(Status::not_allowed, "'" + name + "' is " + (reading ? "write-only" : "read-only"));
  if (reading && !text.empty() && !(handler.flags & Handler::f_read_param)) {
    return refuse(Status::refused, "'" + name + "' takes no parameter");
  }
  ErrorHandler errors;
  try {
    if (callback(text, &errors) < 0 || errors.nerrors()) return refuse(Status::refused, errors.first_error());
  } catch (const std::bad_alloc&) {
    return refuse(Status::refused, "there is too little memory");
  }
  return Status::ok;
}

void Router::fail(const Element* element, const std::string& cause) {
  loop_.stop();
  for (size_t i = 0; i < elements_.size() && failure_.empty(); i++) {
    if (elements_[i].get() == element) failure_ = error_at(i, cause).what();
  }
}

ConfigError Router::error_at(size_t index, const std::string& cause) const {
  const Graph::Node& node = graph_.nodes[index];
  return {node.place, node.name + " :: " + node.class_name + ": " + cause};
}

}  // namespace engine
