#include <click/config.h>
#include "piskeshoststamp.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

int PiskesHostStamp::configure_with_state(Args& args) {
  Middlebox box = read_middlebox(args);
  uint32_t nonce = read_nonce(args, UINT32_MAX);
  if (args.complete() < 0) return -1;
  stamper_ = std::make_unique<HostStamper>(std::move(box), nonce, noutputs() > 1);
  return 0;
}

void PiskesHostStamp::step(const HostView& view, Frame& frame, size_t cause) {
  stamper_->run(view, frame, cause, new_frames());
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(PiskesHostElement)
EXPORT_ELEMENT(PiskesHostStamp)
