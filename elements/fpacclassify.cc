#include <click/config.h>
#include "fpacclassify.hh"

#include "threads.hh"

CLICK_DECLS

using namespace passgate;

int FpacClassify::configure_from(Args& args) {
  fpac_ = FpacState::read_from(args);
  return fpac_ ? args.complete() : -1;
}

void FpacClassify::process(Frame* frames, size_t count) {
  fpac_->clock().set_steady_time(frames, count);
  fpac::classify(fpac_->table(), frames, count, current_thread());
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(FpacClassify)
