#include <click/config.h>
#include "passportstrip.hh"

#include "core/passport/strip.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportStrip::configure_from(Args& args) {
  passport_ = PassportState::read_from(args);
  return passport_ ? args.read("LOCAL_ONLY", local_only_).complete() : -1;
}

void PassportStrip::process(Frame* frames, size_t count) {
  View view(passport_->state(), current_thread());
  for (size_t i = 0; i < count; i++)
    class_and_strip(view, local_only_ ? Strip::local : Strip::all, frames[i]);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportStrip)
