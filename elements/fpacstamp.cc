#include <click/config.h>
#include "fpacstamp.hh"

#include "threads.hh"

CLICK_DECLS

using namespace passgate;

int FpacStamp::configure_from(Args& args) {
  fpac_ = FpacState::read_from(args);
  if (!fpac_ ||
      args.read("MTU", mtu_arg(), port_.mtu).read("LOCAL", list_arg(Address::parse), port_.local).complete() <
          0)
    return -1;
  if (noutputs() < 2) port_.local.clear();  // a message would have no way back
  return 0;
}

void FpacStamp::process(Frame* frames, size_t count) {
  fpac::stamp(fpac_->table(), port_, frames, count, new_frames(), current_thread());
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(FpacStamp)
