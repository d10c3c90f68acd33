#include <click/config.h>
#include "passportsourcecheck.hh"

#include "core/passport/source_check.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportSourceCheck::configure_from(Args& args) {
  passport_ = PassportState::read_from(args);
  return passport_ ? args.complete() : -1;
}

void PassportSourceCheck::process(Frame* frames, size_t count) {
  View view(passport_->state(), current_thread());
  for (size_t i = 0; i < count; i++) check_source(view, frames[i]);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportSourceCheck)
