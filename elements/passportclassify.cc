#include <click/config.h>
#include "passportclassify.hh"

#include "core/passport/strip.hh"
#include "passportstate.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportClassify::configure_from(Args& args) {
  state_ = PassportState::read_from(args);
  return state_ ? args.complete() : -1;
}

void PassportClassify::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) class_and_strip(*state_, Strip::none, frames[i]);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportClassify)
