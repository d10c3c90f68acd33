#include <click/config.h>
#include "piskesstate.hh"

#include <click/error.hh>
#include <click/handler.hh>

#include <string>

#include "core/passport/table_text.hh"
#include "cryptoarg.hh"
#include "passportstate.hh"
#include "tables.hh"
#include "threads.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

namespace {

std::string own_as(State& state) { return std::to_string(state.as); }
std::string key_count(State& state) { return std::to_string(state.keys.live().key_count()); }
std::string kernel_name(State& state) { return name_of(state.kernel); }

std::string list_epochs(State& state) {
  std::string text;
  for (const auto& [protocol, secrets] : state.keys.live().all_secrets()) {
    for (const KeyStore::Secret& secret : secrets) {
      text.append(std::to_string(protocol)).append(" ").append(std::to_string(secret.epoch.begin));
      text.append(" ").append(std::to_string(secret.epoch.end)).append("\n");
    }
  }
  return text;
}

std::string take_wanted(State& state) {
  std::string text;
  for (auto [protocol, issuer] : state.wanted.take())
    text.append(std::to_string(protocol)).append(" ").append(std::to_string(issuer)).append("\n");
  return text;
}

}  // namespace

int PiskesState::configure(Vector<String>& conf, ErrorHandler* errh) {
  passport::Settings settings;
  settings.threads = thread_count();
  AesKernel kernel = AesKernel::fastest;
  String routes;
  String keys;
  if (Args(conf, this, errh)
          .read_p("AS", TextArg{passport::parse_asn}, settings.as)
          .read("ROUTER", ElementCastArg("PassportState"), router_)
          .read("PREFIXES", list_arg(Prefix::parse), settings.prefixes)
          .read("ROUTES", StringArg(), routes)
          .read("KEYS", StringArg(), keys)
          .read("CLOCK", FrameClock::arg(), clock_)
          .read("CRYPTO", crypto_arg(), kernel)
          .complete() < 0) {
    return -1;
  }
  if (router_) {
    if (settings.as != passport::kNoAs || !settings.prefixes.empty() || !routes.empty())
      return errh->error("AS, PREFIXES and ROUTES come from the ROUTER");
    if (!static_cast<PassportState*>(router_)->configured()) return -1;
  } else if (settings.as == passport::kNoAs) {
    return errh->error("AS or ROUTER is required");
  }
  auto start = [&] {
    if (!router_) {
      own_routing_ = std::make_unique<passport::State>(std::move(settings));
      route_update_ = std::make_unique<passport::TableUpdate>(*own_routing_);
    }
    state_ = std::make_unique<State>(router_ ? static_cast<PassportState*>(router_)->state() : *own_routing_,
                                     kernel);
    key_update_ = std::make_unique<KeyUpdate>(*state_);
  };
  if (attempt(errh, start) < 0 ||
      load_table(routes, errh, [&](std::string_view text) { stage_routes(text); }) < 0 ||
      load_table(keys, errh, [&](std::string_view text) { stage_keys(text); }) < 0 ||
      attempt(errh, [&] { commit(); }) < 0) {
    return -1;
  }
  commits_ = 0;
  return 0;
}

PiskesState* PiskesState::read_from(Args& args) {
  auto* element = read_state_arg<PiskesState>(args, "PiskesState");
  return element && element->state_ ? element : nullptr;
}

void PiskesState::stage_routes(std::string_view text) {
  if (router_) throw InputError("the routes come from the ROUTER");
  route_update_->stage_routes(text);
}

void PiskesState::commit(std::string_view) {
  key_update_->commit([this] {
    if (route_update_) route_update_->commit();
  });
  commits_++;
}

void PiskesState::abort() {
  key_update_->abort();
  if (route_update_) route_update_->abort();
}

template <PiskesState::Change change>
int PiskesState::write(const String& text, Element* element, void*, ErrorHandler* errh) {
  auto& self = *static_cast<PiskesState*>(element);
  std::lock_guard lock(self.lock_);
  return attempt_change(
      errh, [&] { (self.*change)(to_view(text)); }, [&] { self.abort(); });
}

template <PiskesState::Describe describe>
String PiskesState::read(Element* element, void*) {
  auto& self = *static_cast<PiskesState*>(element);
  std::lock_guard lock(self.lock_);
  return to_click(describe(self.state()));
}

// A router's table may change under this element's lock, but not under a view.
String PiskesState::read_route_count(Element* element, void*) {
  return number_text(View(static_cast<PiskesState*>(element)->state(), current_thread()).routes.size());
}

void PiskesState::add_handlers() {
  add_write_handler("keys", write<&PiskesState::stage_keys>, nullptr, Handler::f_raw);
  add_write_handler("routes", write<&PiskesState::stage_routes>, nullptr, Handler::f_raw);
  add_write_handler("commit", write<&PiskesState::commit>);
  add_write_handler("abort", [](const String&, Element* element, void*, ErrorHandler*) {
    auto& self = *static_cast<PiskesState*>(element);
    std::lock_guard lock(self.lock_);
    self.abort();
    return 0;
  });
  add_read_handler("as", read<own_as>);
  add_read_handler("commits", [](Element* self, void*) {
    return number_text(static_cast<PiskesState*>(self)->commits_.load());
  });
  add_read_handler("epochs", read<list_epochs>);
  add_read_handler("key_count", read<key_count>);
  add_read_handler("route_count", read_route_count);
  add_read_handler("wanted", read<take_wanted>);
  add_read_handler("crypto", read<kernel_name>);
}

CLICK_ENDDECLS
EXPORT_ELEMENT(PiskesState)
