#include <click/config.h>
#include "passportsourcecheck.hh"

#include "core/passport/source_check.hh"
#include "passportstate.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportSourceCheck::configure_from(Args& args) {
  state_ = PassportState::read_from(args);
  return state_ ? args.complete() : -1;
}

void PassportSourceCheck::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) frames[i].conclude(check_source(*state_, frames[i]));
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportSourceCheck)
