#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/element.hh>
#include <click/timer.hh>

#include <memory>
#include <mutex>
#include <string>

#include "clock.hh"
#include "core/passport/table_update.hh"

CLICK_DECLS

/*
=c

PassportState(AS [, PREFIXES, LINKS, LOCAL, CUSTOMERS, STAMPER, NONCE, PROTOCOL, DSCP, MODE, FRAGMENTS,
FULL_PAYLOAD, SEQUENCE, INTERVAL, CLOCK, CRYPTO, ROUTES, KEYS, SOURCE_AS])

=s passgate

holds an AS's identity, routes and keys

=d

Every Passport element of a router names one PassportState as its first argument. ROUTES and KEYS are files to
load at the start; after that a controller keeps the tables current through the handlers. No handler gives a
key back. docs/elements.md has the arguments and the two table languages.

=h routes write-only
Stages lines of the route language.

=h keys write-only
Stages lines of the key language.

=h commit write-only
Applies all that is staged, between two packets.

=h abort write-only
Discards all that is staged.

=h mode read/write
What happens to packets that fail: monitor, demote or enforce.

=h lease read/write
Takes a duration. If it runs out before the next write, enforce spares the packets that a missing key would
fail.

=h route_count read-only

=h peer_count read-only

=h peers read-only
Each upgraded AS, and whether it is confirmed.

=h peer_counts read-only
Each upgraded AS's packets with a right MAC, a wrong one, and none, and its replays.

=h lookup read-only
Takes an address, and gives the path of its route.

=h crypto read-only
The MAC kernel in use.

=a PassportStamp, PassportVerify
*/
class PassportState : public Element {
 public:
  const char* class_name() const override { return "PassportState"; }
  const char* port_count() const override { return PORTS_0_0; }

  int configure_phase() const override { return CONFIGURE_PHASE_INFO; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  int initialize(ErrorHandler* errh) override;
  void add_handlers() override;
  void run_timer(Timer* timer) override;

  // Reads another element's STATE argument. Null if that fails, or if the state's own arguments were wrong.
  static PassportState* read_from(Args& args);

  passgate::passport::State& state() { return *state_; }
  bool configured() const { return state_ != nullptr; }
  FrameClock& clock() { return clock_; }

 private:
  using Stage = void (passgate::passport::TableUpdate::*)(std::string_view);

  using Describe = std::string (*)(const passgate::passport::State&, const passgate::passport::Tables&);

  template <Stage stage>
  static int write_lines(const String& text, Element* element, void*, ErrorHandler* errh);

  template <typename Action>
  int change(ErrorHandler* errh, Action action);
  template <Describe describe>
  static String read_tables(Element* element, void*);
  static int write_mode(const String& text, Element* element, void*, ErrorHandler* errh);
  static int write_lease(const String& text, Element* element, void*, ErrorHandler* errh);
  static int lookup(int, String& text, Element* element, const Handler*, ErrorHandler* errh);
  static PassportState& self(Element* element) { return *static_cast<PassportState*>(element); }

  std::unique_ptr<passgate::passport::State> state_;
  std::unique_ptr<passgate::passport::TableUpdate> update_;
  std::mutex tables_lock_;  // among handlers, which may run on any thread; packets never take it
  FrameClock clock_;
  Timer lease_timer_{this};
};

CLICK_ENDDECLS
