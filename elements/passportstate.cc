#include <click/config.h>
#include "passportstate.hh"

#include <click/error.hh>
#include <click/handler.hh>

#include <random>
#include <string>

#include "core/passport/table_text.hh"
#include "core/script.hh"
#include "cryptoarg.hh"
#include "tables.hh"
#include "threads.hh"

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

std::string route_count(const State&, const Tables& tables) { return std::to_string(tables.routes.size()); }
std::string peer_count(const State&, const Tables& tables) { return std::to_string(tables.keys.size()); }

std::string list_peers(const State& state, const Tables& tables) {
  std::string text;
  tables.keys.for_each([&](PeerId peer) {
    text.append(std::to_string(tables.keys.as(peer)));
    text.append(state.confirmed(tables.keys, peer) ? " confirmed\n" : " unconfirmed\n");
  });
  return text;
}

std::string list_peer_counts(const State& state, const Tables& tables) {
  std::string text;
  tables.keys.for_each([&](PeerId peer) {
    std::array<uint64_t, PeerCounts::kKinds.size()> counts{};
    for (PeerCounts::Kind kind : PeerCounts::kKinds) counts[kind] = state.count(kind, peer);
    if (counts == decltype(counts){}) return;
    text.append(std::to_string(tables.keys.as(peer)));
    for (uint64_t count : counts) text.append(" ").append(std::to_string(count));
    text.append("\n");
  });
  return text;
}

Mode parse_mode(std::string_view word) {
  auto found = std::find(kModeNames.begin(), kModeNames.end(), word);
  if (found == kModeNames.end()) throw InputError(quoted(word) + " is not one of: monitor, demote, enforce");
  return static_cast<Mode>(found - kModeNames.begin());
}

}  // namespace

int PassportState::configure(Vector<String>& conf, ErrorHandler* errh) {
  Settings settings;
  settings.first_nonce = std::random_device()();
  settings.threads = thread_count();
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
          .read("CRYPTO", crypto_arg(), settings.kernel)
          .read("ROUTES", StringArg(), routes)
          .read("KEYS", StringArg(), keys)
          .read("SOURCE_AS", TextArg{parse_asn}, settings.source_as)
          .complete() < 0) {
    return -1;
  }
  for (const InterfaceAddress& link : links) settings.links.add(link.subnet);

  auto start = [&] {
    state_ = std::make_unique<State>(std::move(settings));
    state_->enforcement.chosen = mode;
    update_ = std::make_unique<TableUpdate>(*state_);
  };
  if (attempt(errh, start) < 0 ||
      load_table(routes, errh, [&](std::string_view text) { update_->stage_routes(text); }) < 0 ||
      load_table(keys, errh, [&](std::string_view text) { update_->stage_keys(text); }) < 0) {
    return -1;
  }
  return attempt(errh, [&] { update_->commit(); });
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

template <typename Action>
int PassportState::change(ErrorHandler* errh, Action action) {
  std::lock_guard lock(tables_lock_);
  return attempt_change(
      errh, [&] { action(*update_); }, [&] { update_->abort(); });
}

template <PassportState::Stage stage>
int PassportState::write_lines(const String& text, Element* element, void*, ErrorHandler* errh) {
  return self(element).change(errh, [&](TableUpdate& update) { (update.*stage)(to_view(text)); });
}

template <PassportState::Describe describe>
String PassportState::read_tables(Element* element, void*) {
  std::lock_guard lock(self(element).tables_lock_);
  const State& state = self(element).state();
  return to_click(describe(state, state.tables.live()));
}

int PassportState::lookup(int, String& text, Element* element, const Handler*, ErrorHandler* errh) {
  std::lock_guard lock(self(element).tables_lock_);
  const State& state = self(element).state();
  return attempt(errh, [&] {
    Address address = Address::parse(only_argument("lookup", split(to_view(text))));
    text = to_click(describe(state.tables.live().routes.lookup(address), state.settings.as));
  });
}

void PassportState::add_handlers() {
  add_write_handler("routes", write_lines<&TableUpdate::stage_routes>, nullptr, Handler::f_raw);
  add_write_handler("keys", write_lines<&TableUpdate::stage_keys>, nullptr, Handler::f_raw);
  add_write_handler("commit", [](const String&, Element* element, void*, ErrorHandler* errh) {
    return self(element).change(errh, [](TableUpdate& update) { update.commit(); });
  });
  add_write_handler("abort", [](const String&, Element* element, void*, ErrorHandler*) {
    std::lock_guard lock(self(element).tables_lock_);
    self(element).update_->abort();
    return 0;
  });
  add_read_handler("route_count", read_tables<route_count>);
  add_read_handler("peer_count", read_tables<peer_count>);
  add_read_handler("peers", read_tables<list_peers>);
  add_read_handler("peer_counts", read_tables<list_peer_counts>);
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
