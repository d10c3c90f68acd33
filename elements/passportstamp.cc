#include <click/config.h>
#include "passportstamp.hh"

#include "arguments.hh"
#include "passportstate.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportStamp::configure_from(Args& args) {
  State* state = PassportState::read_from(args);
  uint32_t mtu = 1500;
  if (!state || args.read("MTU", number_arg(Stamper::kMinMtu, kMaxIpLength, "an MTU"), mtu).complete() < 0)
    return -1;
  stamper_ = std::make_unique<Stamper>(*state, mtu, noutputs() > 1);
  return 0;
}

void PassportStamp::process(Frame* frames, size_t count) { stamper_->stamp(frames, count, new_frames()); }

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportStamp)
