#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/element.hh>

#include <memory>

#include "clock.hh"
#include "core/fpac/table.hh"

CLICK_DECLS

/*
=c

FpacState([RESERVATIONS, PROTOCOL, CLOCK, CRYPTO])

=s passgate

holds a router's reservations

=d

Every FPAC element of a router names one FpacState, so that all its ports share each reservation's windows and
tokens. RESERVATIONS is a file to load at the start. PROTOCOL is that of Passport's shim, which FPAC looks
through. CRYPTO C<openssl> uses the portable AES even where there is AES-NI. No handler gives a secret back.
docs/fpac.md has the language.

=h reservations write-only
Stages lines of the reservation language.

=h commit write-only
Applies all that is staged, between two batches. Other threads forward meanwhile.

=h abort write-only
Discards all that is staged.

=h status read-only
Each reservation's counters, with forged and replayed packets apart.

=h crypto read-only
The AES kernel in use: C<vaes>, C<aesni> or C<openssl>.

=a FpacStamp, FpacClassify, FpacStrip
*/
class FpacState : public Element {
 public:
  const char* class_name() const override { return "FpacState"; }
  const char* port_count() const override { return PORTS_0_0; }

  int configure_phase() const override { return CONFIGURE_PHASE_INFO; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  void add_handlers() override;

  // Reads another element's STATE argument. Null if that fails, or if the state's own arguments were wrong.
  static FpacState* read_from(Args& args);

  const passgate::fpac::Table& table() const { return *table_; }
  const FrameClock& clock() const { return clock_; }

 private:
  static passgate::fpac::Table& table_of(Element* element) {
    return *static_cast<FpacState*>(element)->table_;
  }

  std::unique_ptr<passgate::fpac::Table> table_;
  FrameClock clock_;
};

CLICK_ENDDECLS
