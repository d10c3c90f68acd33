// The DNS guard: queries, responses, their records and EDNS options, and the IP and UDP around them. The keys
// and addresses are those of tests/piskes/guarding.py.
#include "core/piskes/dns_testing.hh"
#include "core/piskes/hosts/authenticator.hh"
#include "fuzz/native/frames.hh"

namespace passgate::fuzz::dns {
namespace {

using namespace piskes;
using namespace piskes::dns;

struct Server : Site {
  Server() {
    passport::TableUpdate routes(routing);
    routes.stage_routes("route fd00:1::/32 7 64501\nroute 10.1.9.0/24 64501 64502\nroute 10.3.0.0/16 64503");
    routes.commit();
    load("key 64500 64503 65053 1799971200 1800057600 202122232425262728292a2b2c2d2e2f");
  }
};

// The message of a plain datagram, if all of it is well formed.
std::optional<Message> read_message(Bytes& bytes, Datagram& datagram) {
  Reason reason = parse_frame(frame_in(bytes), datagram.ip);
  if ((reason != Reason::sound && reason != Reason::unroutable) || datagram.locate() != Shape::plain)
    return std::nullopt;
  Message message{datagram.payload(), datagram.payload_length(), 0, 0, false, false};
  bool whole = datagram.length_is_right() && message.parse_question() && message.parse_records();
  return whole ? std::optional(message) : std::nullopt;
}

// As a client would, one key at a time, and so not by the guard's own way of deriving them.
void seal(Server& server, Bytes& bytes) {
  static const std::unique_ptr<Cmac> cmac = Cmac::make(AesKernel::fastest);
  Datagram datagram{};
  std::optional<Message> message = read_message(bytes, datagram);
  if (!message || !message->has_option) return;
  auto first =
      server.state.keys.live().first_level(server.state.as, message->as(), kDns, message->timestamp() / 1000);
  if (!first) return;
  HostHostKey key = derive_host_host(derive_host_as(*first, datagram.ip.destination()), datagram.ip.source());
  store16(message->option() + option::kLength, message->length);
  store_raw(message->mac(), mac_of(*cmac, key.bytes, message->data, message->mac()));
}

piskes::dns::Settings choose_settings(Choices choices) {
  piskes::dns::Settings settings;
  settings.freshness.rate = 10;
  settings.pending = 8;
  settings.reply_rate = 2;
  for (bool* defence : {&settings.verify, &settings.cover_message, &settings.check_origins,
                        &settings.suppress_replays, &settings.limit}) {
    *defence = !choices.flag();
  }
  if (choices.flag()) settings.mtu = 576;
  if (choices.flag()) settings.pass_rate = 1;
  if (choices.flag()) settings.hold.reset();
  if (choices.flag()) settings.exempt.add(Prefix::parse("10.1.9.0/24"));
  if (choices.flag()) settings.servers.emplace().add(Prefix::parse("10.2.0.53/32"));
  return settings;
}

void ask_all(Guard& guard, const Step& step, bool sealed) {
  auto outcomes = play(step.frames, step.time, 0,
                       [&](Frame* batch, size_t count, auto&) { guard.check_queries(batch, count); });
  require_drops_unchanged(step.frames, outcomes);
  for (size_t i = 0; i < outcomes.size(); i++) {
    Outcome& outcome = outcomes[i];
    require(!sealed || outcome.reason != Reason::dns_bad_mac, "the guard derives the client's key");
    if (outcome.reason != Reason::dns_verified && outcome.exit != Exit::aside) continue;
    Datagram datagram{};
    require(read_message(outcome.frame, datagram).has_value(),
            "a verified query and a reply are well formed");
    require(outcome.frame.size() <= step.frames[i].size(), "a reply is no longer than its query");
  }
}

void answer_all(Guard& guard, const Step& step, uint32_t mtu) {
  auto outcomes = play(step.frames, step.time, Guard::kHeadroom,
                       [&](Frame* batch, size_t count, auto&) { guard.sign_responses(batch, count); });
  for (size_t i = 0; i < outcomes.size(); i++) {
    Outcome& outcome = outcomes[i];
    if (verdict_of(outcome.reason) != Verdict::stamped) {
      require(outcome.frame == step.frames[i], "a response that is not signed is unchanged");
      continue;
    }
    Datagram datagram{};
    std::optional<Message> message = read_message(outcome.frame, datagram);
    require(message && message->has_option && datagram.ip.length <= mtu,
            "a signed response is well formed, ends in the option and fits the MTU");
  }
}

const bool added = add_target("dns", [](const Pieces& input) {
  static Server server;
  piskes::dns::Settings settings = choose_settings(Choices(input));
  Guard guard(server.state, settings);
  for (Step& step : read_steps(input, piskes::dns::kNow)) {
    if (step.kind % 2) {
      answer_all(guard, step, settings.mtu);
      continue;
    }
    for (Bytes& bytes : step.frames) {
      if (step.seal) seal(server, bytes);
    }
    ask_all(guard, step, step.seal && settings.cover_message);
  }
});

}  // namespace
}  // namespace passgate::fuzz::dns
