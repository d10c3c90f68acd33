#include <click/config.h>
#include "counterfloodstate.hh"

#include <click/timestamp.hh>

#include <string>

#include "core/crypto/ciphers.hh"
#include "arguments.hh"

CLICK_DECLS

using namespace passgate;

int CounterFloodState::configure(Vector<String>& conf, ErrorHandler* errh) {
  using flood::Discipline;
  using flood::Settings;
  seed_.note_arguments(conf);
  Settings settings;
  Block secret = random_block();
  auto disciplines = choice_arg<Discipline>(
      {{"copies", Discipline::copies}, {"first", Discipline::first}, {"random", Discipline::random}});
  if (Args(conf, this, errh)
          .read("VERIFY", number_arg(1, Settings::kMaxVerify, "a number of checks"), settings.verify)
          .read("PERIOD", TextArg{parse_duration}, settings.period)
          .read("THRESHOLD", number_arg(0, Settings::kMaxThreshold, "a number of handshakes"),
                settings.threshold)
          .read("DURATION", TextArg{parse_duration}, settings.duration)
          .read("RATE", TextArg{flood::parse_rate}, settings.rate)
          .read("MTU", mtu_arg(), settings.mtu)
          .read("DIGESTS", number_arg(1, Settings::kMaxDigests, "a number of digests"), settings.digests)
          .read("DISCIPLINE", disciplines, settings.discipline)
          .read("FLOOD", settings.floods)
          .read("CLOCK", choice_arg<bool>({{"system", false}, {"packets", true}}), simulated_)
          .read("SEED", Seed::arg(), secret)
          .complete() < 0) {
    return -1;
  }
  return attempt(errh, [&] {
    settings.check();
    host_ = std::make_unique<Host>(settings, secret);
  });
}

CounterFloodState* CounterFloodState::read_from(Args& args) {
  auto* state = read_state_arg<CounterFloodState>(args, "CounterFloodState");
  return state && state->host_ ? state : nullptr;
}

uint64_t CounterFloodState::time_of(uint64_t timestamp) const {
  return simulated_ ? timestamp : Timestamp::now_steady().nsecval();
}

String CounterFloodState::read_attacked(Element* element, void*) {
  auto& self = *static_cast<CounterFloodState*>(element);
  std::lock_guard lock(self.host_->lock);
  const flood::Receiver& receiver = self.host_->receiver;
  return receiver.attacked(self.time_of(receiver.last_heard())) ? "true" : "false";
}

String CounterFloodState::read_stats(Element* element, void*) {
  Host& host = static_cast<CounterFloodState*>(element)->host();
  std::lock_guard lock(host.lock);
  std::string text;
  auto line = [&](const char* name, uint64_t count) { text += name + (" " + std::to_string(count)) + "\n"; };
  line("periods", host.receiver.counts().periods);
  line("selected", host.receiver.counts().selected);
  line("discarded", host.receiver.counts().discarded);
  line("digests", host.receiver.digests());
  line("floods", host.sender.counts().floods);
  line("copies", host.sender.counts().copies);
  return to_click(text);
}

void CounterFloodState::add_handlers() {
  seed_.hide_in(this);
  add_read_handler("attacked", read_attacked);
  add_read_handler("stats", read_stats);
}

CLICK_ENDDECLS
EXPORT_ELEMENT(CounterFloodState)
