#include <click/config.h>
#include "passportclassify.hh"

#include "core/passport/strip.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportClassify::configure_from(Args& args) {
  passport_ = PassportState::read_from(args);
  return passport_ ? args.complete() : -1;
}

void PassportClassify::process(Frame* frames, size_t count) {
  View view(passport_->state(), current_thread());
  for (size_t i = 0; i < count; i++) class_and_strip(view, Strip::none, frames[i]);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportClassify)
