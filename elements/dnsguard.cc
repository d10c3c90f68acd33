#include <click/config.h>
#include "dnsguard.hh"

#include <optional>

#include "piskesstate.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

namespace {

constexpr uint32_t kMaxRate = 1'000'000'000;
constexpr uint32_t kMaxPending = 1U << 24;

PrefixSet parse_hosts(std::string_view text) {
  PrefixSet set;
  for (std::string_view word : split(text)) {
    if (word.find('/') != std::string_view::npos) {
      set.add(Prefix::parse(word));
    } else {
      Address address = Address::parse(word);
      set.add({address, static_cast<uint8_t>(address.bits())});
    }
  }
  return set;
}

// An empty list must not switch the guard off.
std::optional<PrefixSet> parse_servers(std::string_view text) {
  return split(text).empty() ? std::nullopt : std::optional(parse_hosts(text));
}

std::optional<uint64_t> parse_hold(std::string_view word) {
  if (word == "off") return std::nullopt;
  return word == "0" || word == "0s" ? 0 : parse_duration(word);
}

}  // namespace

int DnsGuard::configure_from(Args& args) {
  PiskesState* owner = PiskesState::read_from(args);
  if (!owner) return -1;
  clock_ = owner->clock();

  dns::Settings settings;
  auto rate_arg = [](uint32_t least) {
    return number_arg(least, kMaxRate, "a number of queries per second");
  };
  if (args.read("SERVERS", TextArg{parse_servers}, settings.servers)
          .read("PORT", number_arg(1, UINT16_MAX, "a port"), settings.port)
          .read("MTU", mtu_arg(), settings.mtu)
          .read("VERIFY", settings.verify)
          .read("COVER", choice_arg<bool>({{"message", true}, {"header", false}}), settings.cover_message)
          .read("ORIGINS", settings.check_origins)
          .read("REPLAYS", settings.suppress_replays)
          .read("LIMIT", settings.limit)
          .read("WINDOW", TextArg{parse_duration}, settings.freshness.window)
          .read("RATE", rate_arg(1), settings.freshness.rate)
          .read("HOLD", TextArg{parse_hold}, settings.hold)
          .read("PENDING", number_arg(1, kMaxPending, "a number of queries"), settings.pending)
          .read("EXEMPT", TextArg{parse_hosts}, settings.exempt)
          .read("PASS_RATE", rate_arg(0), settings.pass_rate)
          .read("REPLY_RATE", rate_arg(0), settings.reply_rate)
          .read("SLIP", number_arg(0, 1000, "a number of queries"), settings.slip)
          .complete() < 0) {
    return -1;
  }
  try {
    guard_ = std::make_unique<dns::Guard>(owner->state(), std::move(settings));
    return 0;
  } catch (const InputError& error) {
    args.error("%s", error.what());
  } catch (const std::bad_alloc&) {
    args.error("there is too little memory for this RATE, WINDOW and PENDING");
  }
  return -1;
}

int DnsGuard::initialize(ErrorHandler* errh) {
  // A clock that follows the packets leaves this at zero.
  Frame now{};
  clock_.set_unix_time(&now, 1);
  if (now.time) guard_->start(now.time);
  return FrameElement::initialize(errh);
}

void DnsGuard::process(Frame* frames, size_t count) {
  clock_.set_unix_time(frames, count);
  guard_->check_queries(frames, count, current_thread());
}

void DnsGuard::reset_counters() {
  FrameElement::reset_counters();
  guard_->reset_counters();
}

void DnsGuard::add_handlers() {
  FrameElement::add_handlers();
  add_read_handler("replies", [](Element* it, void*) { return number_text(self(it).guard_->replies()); });
  add_read_handler("evicted", [](Element* it, void*) { return number_text(self(it).guard_->evicted()); });
  add_read_handler("replay_load",
                   [](Element* it, void*) { return number_text(self(it).guard_->replay_load()); });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(DnsGuard)
