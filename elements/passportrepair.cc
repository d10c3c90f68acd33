#include <click/config.h>
#include "passportrepair.hh"

#include "arguments.hh"
#include "core/passport/repair.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportRepair::configure_from(Args& args) {
  passport_ = PassportState::read_from(args);
  return passport_ ? args.read("MTU", mtu_arg(), mtu_).complete() : -1;
}

void PassportRepair::process(Frame* frames, size_t count) {
  View view(passport_->state(), current_thread());
  for (size_t i = 0; i < count; i++) frames[i].conclude(repair(view, mtu_, frames[i]));
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportRepair)
