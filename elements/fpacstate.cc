#include <click/config.h>
#include "fpacstate.hh"

#include <click/handler.hh>

#include "core/passport/table_text.hh"
#include "cryptoarg.hh"
#include "tables.hh"
#include "threads.hh"

CLICK_DECLS

using namespace passgate;

int FpacState::configure(Vector<String>& conf, ErrorHandler* errh) {
  String path;
  fpac::Settings settings;
  settings.threads = thread_count();
  if (Args(conf, this, errh)
          .read("RESERVATIONS", StringArg(), path)
          .read("PROTOCOL", TextArg{passport::parse_shim_protocol}, settings.shim_protocol)
          .read("CLOCK", FrameClock::arg(), clock_)
          .read("CRYPTO", crypto_arg(), settings.kernel)
          .complete() < 0) {
    return -1;
  }
  table_ = std::make_unique<fpac::Table>(settings);
  if (load_table(path, errh, [&](std::string_view text) { table_->stage(text); }) < 0) return -1;
  return attempt(errh, [&] { table_->commit(); });
}

FpacState* FpacState::read_from(Args& args) {
  auto* state = read_state_arg<FpacState>(args, "FpacState");
  return state && state->table_ ? state : nullptr;
}

void FpacState::add_handlers() {
  auto stage = [](const String& text, Element* element, void*, ErrorHandler* errh) {
    fpac::Table& table = table_of(element);
    return attempt_change(
        errh, [&] { table.stage(to_view(text)); }, [&] { table.abort(); });
  };
  add_write_handler("reservations", stage, nullptr, Handler::f_raw);
  add_write_handler("commit", [](const String&, Element* element, void*, ErrorHandler* errh) {
    fpac::Table& table = table_of(element);
    return attempt_change(
        errh, [&] { table.commit(); }, [&] { table.abort(); });
  });
  add_write_handler("abort", [](const String&, Element* element, void*, ErrorHandler*) {
    table_of(element).abort();
    return 0;
  });
  add_read_handler("status", [](Element* element, void*) { return to_click(table_of(element).status()); });
  add_read_handler("crypto",
                   [](Element* element, void*) { return String(name_of(table_of(element).kernel())); });
}

CLICK_ENDDECLS
EXPORT_ELEMENT(FpacState)
