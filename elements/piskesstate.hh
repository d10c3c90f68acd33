#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/element.hh>

#include <memory>
#include <mutex>

#include "clock.hh"
#include "core/passport/table_update.hh"
#include "core/piskes/key_update.hh"

CLICK_DECLS

/*
=c

PiskesState(AS [, PREFIXES, ROUTES, KEYS, CLOCK, CRYPTO])

PiskesState(ROUTER element [, KEYS, CLOCK, CRYPTO])

=s passgate

holds an AS's secret values, its keys from other ASes, and the origins of prefixes

=d

Every PISKES element names one PiskesState as its first argument. With ROUTER, the AS number and the routes
are those of that PassportState. ROUTES and KEYS are files to load at the start. No handler gives a key back.
docs/dns-guard.md has the arguments and the key language.

=h keys write-only
Stages lines of the key language.

=h routes write-only
Stages lines of PassportState's route language. Refused with ROUTER.

=h commit write-only
Applies all that is staged.

=h abort write-only
Discards all that is staged.

=h as read-only

=h commits read-only
The writes to commit so far, by which a supplier can tell that the engine has started again.

=h epochs read-only
A line PROTOCOL BEGIN END for each secret value.

=h key_count read-only
The stored first-level keys.

=h route_count read-only

=h wanted read-only
A line PROTOCOL AS for each first-level key that packets have lacked since the last reading.

=h crypto read-only
The AES kernel in use.

=a DnsGuard, PassportState
*/
class PiskesState : public Element {
 public:
  const char* class_name() const override { return "PiskesState"; }
  const char* port_count() const override { return PORTS_0_0; }

  // After a PassportState, and before the elements that name this one.
  int configure_phase() const override { return CONFIGURE_PHASE_INFO + 1; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  void add_handlers() override;

  // Reads another element's STATE argument. Null if that fails, or if the state's own arguments were wrong.
  static PiskesState* read_from(Args& args);

  passgate::piskes::State& state() { return *state_; }
  FrameClock& clock() { return clock_; }

 private:
  using Change = void (PiskesState::*)(std::string_view text);
  using Describe = std::string (*)(passgate::piskes::State&);

  void stage_keys(std::string_view text) { key_update_->stage(text); }
  void stage_routes(std::string_view text);
  void commit(std::string_view = {});
  void abort();

  template <Change change>
  static int write(const String& text, Element* element, void*, ErrorHandler* errh);
  template <Describe describe>
  static String read(Element* element, void*);
  static String read_route_count(Element* element, void*);

  Element* router_ = nullptr;
  std::unique_ptr<passgate::passport::State> own_routing_;  // without a router, like the next
  std::unique_ptr<passgate::passport::TableUpdate> route_update_;
  std::unique_ptr<passgate::piskes::State> state_;
  std::unique_ptr<passgate::piskes::KeyUpdate> key_update_;
  std::mutex lock_;  // among handlers, which may run on any thread; packets never take it
  std::atomic<uint64_t> commits_{0};
  FrameClock clock_;
};

CLICK_ENDDECLS
