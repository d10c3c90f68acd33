#include <click/config.h>
#include "piskeshostverify.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

int PiskesHostVerify::configure_with_state(Args& args) {
  Middlebox box = read_middlebox(args);
  Freshness* seen = complete_with_freshness(args, Freshness::Settings{}.rate);
  if (!seen) return -1;
  verifier_ = std::make_unique<HostVerifier>(std::move(box), *seen);
  return 0;
}

void PiskesHostVerify::step(const HostView& view, Frame& frame, size_t cause) {
  verifier_->run(view, frame, cause, new_frames());
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(PiskesHostElement)
EXPORT_ELEMENT(PiskesHostVerify)
