#include <click/config.h>
#include "fpacstrip.hh"

CLICK_DECLS

using namespace passgate;

int FpacStrip::configure_from(Args& args) {
  fpac_ = FpacState::read_from(args);
  return fpac_ ? args.complete() : -1;
}

void FpacStrip::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++)
    frames[i].conclude(fpac::strip(fpac_->table().shim_protocol(), frames[i]));
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(FpacStrip)
