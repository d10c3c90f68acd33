#include <click/config.h>
#include "passportrepair.hh"

#include "arguments.hh"
#include "core/passport/repair.hh"
#include "core/passport/stamper.hh"
#include "passportstate.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportRepair::configure_from(Args& args) {
  state_ = PassportState::read_from(args);
  return state_ ? args.read("MTU", number_arg(Stamper::kMinMtu, kMaxIpLength, "an MTU"), mtu_).complete()
                : -1;
}

void PassportRepair::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) frames[i].conclude(repair(*state_, mtu_, frames[i]));
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportRepair)
