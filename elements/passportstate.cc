#include <click/config.h>
#include "passportstate.hh"

#include <click/error.hh>
#include <click/handler.hh>

#include <random>
#include <string>

#include "core/passport/table_text.hh"
#include "core/script.hh"
#include "tables.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

namespace {

Prefix parse_own_prefix(std::string_view word) {
  Prefix prefix = Prefix::parse(word);
  if (prefix.length == 0) throw InputError("a default route is nobody's address space");
  return prefix;
}

constexpr uint32_t kLongestLeaseSeconds = 366 * 24 * 3600;
constexpr std::array<std::string_view, 3> kModeNames = {"monitor", "demote", "enforce"};
constexpr std::array<std::string_view, 3> kLeaseNames = {"none", "held", "lapsed"};

Mode parse_mode(std::string_view word) {
  auto found = std::find(kModeNames.begin(), kModeNames.end(), word);
  if (found == kModeNames.end()) throw InputError(quoted(word) + " is not one of: monitor, demote, enforce");
  return static_cast<Mode>(found - kModeNames.begin());
}

}  // namespace

int PassportState::configure(Vector<String>& conf, ErrorHandler* errh) {
  Settings settings;
  settings.first_nonce = std::random_device()();
  std::vector<InterfaceAddress> links;
  Mode mode = Mode::enforce;
  String routes;
  String keys;
  if (Args(conf, this, errh)
          .read_mp("AS", TextArg{parse_asn}, settings.as)
          .read("PREFIXES", list_arg(parse_own_prefix), settings.prefixes)
          .read("LINKS", list_arg(InterfaceAddress::parse), links)
          .read("LOCAL", list_arg(Address::parse), settings.local)
          .read("CUSTOMERS", list_arg(parse_asn), settings.customers)
          .read("STAMPER", number_arg(0, Shim::kMaxStamper, "a stamper id"), settings.stamper)
          .read("NONCE", number_arg(0, UINT32_MAX, "a counter value"), settings.first_nonce)
          .read("PROTOCOL", TextArg{parse_shim_protocol}, settings.protocol)
          .read("DSCP", number_arg(0, 63, "a DSCP"), settings.demoted_dscp)
          .read("FRAGMENTS", choice_arg<bool>({{"tunnel", false}, {"demote", true}}),
                settings.demote_fragments)
          .read("MODE", TextArg{parse_mode}, mode)
          .read("FULL_PAYLOAD", settings.full_payload)
          .read("SEQUENCE", settings.sequence)
          .read("INTERVAL", TextArg{parse_duration}, settings.interval)
          .read("CLOCK", FrameClock::arg(), clock_)
          .read("CRYPTO",
                choice_arg<CmacKernel>({{"fastest", CmacKernel::fastest}, {"openssl", CmacKernel::openssl}}),
                settings.kernel)
          .read("ROUTES", StringArg(), routes)
          .read("KEYS", StringArg(), keys)
          .read("SOURCE_AS", TextArg{parse_asn}, settings.source_as)
          .complete() < 0) {
    return -1;
  }
  for (const InterfaceAddress& link : links) settings.links.add(link.subnet);

  state_ = std::make_unique<State>(std::move(settings));
  state_->enforcement.chosen = mode;
  update_ = std::make_unique<TableUpdate>(*state_);
  if (load_table(routes, errh, [&](std::string_view text) { update_->stage_routes(text); }) < 0 ||
      load_table(keys, errh, [&](std::string_view text) { update_->stage_keys(text); }) < 0) {
    return -1;
  }
  update_->commit();
  return 0;
}

int PassportState::initialize(ErrorHandler*) {
  lease_timer_.initialize(this);
  return 0;
}

void PassportState::run_timer(Timer*) { state_->enforcement.lease = Lease::lapsed; }

int PassportState::write_mode(const String& text, Element* element, void*, ErrorHandler* errh) {
  return attempt(errh, [&] {
    self(element).state_->enforcement.chosen = parse_mode(only_argument("mode", split(to_view(text))));
  });
}

int PassportState::write_lease(const String& text, Element* element, void*, ErrorHandler* errh) {
  return attempt(errh, [&] {
    std::string_view word = only_argument("lease", split(to_view(text)));
    uint64_t length = word == "none" ? 0 : parse_duration_up_to(word, kLongestLeaseSeconds);
    Timer& timer = self(element).lease_timer_;
    timer.unschedule();
    self(element).state_->enforcement.lease = length ? Lease::held : Lease::none;
    if (length) timer.schedule_after(Timestamp::make_nsec(length / kSecond, length % kSecond));
  });
}

PassportState* PassportState::read_from(Args& args) {
  auto* element = read_state_arg<PassportState>(args, "PassportState");
  return element && element->state_ ? element : nullptr;
}

template <PassportState::Stage stage>
int PassportState::write_lines(const String& text, Element* element, void*, ErrorHandler* errh) {
  return attempt(errh, [&] { (*self(element).update_.*stage)(to_view(text)); });
}

int PassportState::lookup(int, String& text, Element* element, const Handler*, ErrorHandler* errh) {
  const State& state = self(element).state();
  return attempt(errh, [&] {
    Address address = Address::parse(only_argument("lookup", split(to_view(text))));
    text = to_click(describe(state.routes.lookup(address), state.settings.as));
  });
}

void PassportState::add_handlers() {
  add_write_handler("routes", write_lines<&TableUpdate::stage_routes>, nullptr, Handler::f_raw);
  add_write_handler("keys", write_lines<&TableUpdate::stage_keys>, nullptr, Handler::f_raw);
  add_write_handler("commit", [](const String&, Element* element, void*, ErrorHandler*) {
    self(element).update_->commit();
    return 0;
  });
  add_write_handler("abort", [](const String&, Element* element, void*, ErrorHandler*) {
    self(element).update_->abort();
    return 0;
  });
  add_read_handler("route_count",
                   [](Element* element, void*) { return number_text(self(element).state_->routes.size()); });
  add_read_handler("peer_count", [](Element* element, void*) {
    return number_text(self(element).state_->keys.peers().size());
  });
  add_read_handler("peers", [](Element* element, void*) {
    std::string text;
    for (const Peer& peer : self(element).state_->keys.peers()) {
      text.append(std::to_string(peer.as)).append(peer.confirmed ? " confirmed\n" : " unconfirmed\n");
    }
    return to_click(text);
  });
  add_read_handler("peer_counts", [](Element* element, void*) {
    std::string text;
    for (const Peer& peer : self(element).state_->keys.peers()) {
      if (peer.counts == decltype(peer.counts){}) continue;
      text.append(std::to_string(peer.as));
      for (uint64_t count : peer.counts) text.append(" ").append(std::to_string(count));
      text.append("\n");
    }
    return to_click(text);
  });
  add_write_handler("mode", write_mode);
  add_read_handler("mode", [](Element* element, void*) {
    return to_click(kModeNames[static_cast<size_t>(self(element).state_->enforcement.chosen.load())]);
  });
  add_write_handler("lease", write_lease);
  add_read_handler("lease", [](Element* element, void*) {
    return to_click(kLeaseNames[static_cast<size_t>(self(element).state_->enforcement.lease.load())]);
  });
  add_read_handler("crypto", [](Element* element, void*) {
    return to_click(Cmac::make(self(element).state_->settings.kernel)->name());
  });
  set_handler("lookup", Handler::f_read | Handler::f_read_param, lookup);
}

CLICK_ENDDECLS
EXPORT_ELEMENT(PassportState)
