#include <click/config.h>
#include "passportstamp.hh"

#include "arguments.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::passport;

int PassportStamp::configure_from(Args& args) {
  passport_ = PassportState::read_from(args);
  uint32_t mtu = 1500;
  if (!passport_ || args.read("MTU", mtu_arg(), mtu).complete() < 0) return -1;
  for (size_t thread = 0; thread < thread_count(); thread++) {
    stampers_.push_back(std::make_unique<Stamper>(passport_->state(), mtu, noutputs() > 1, thread));
  }
  return 0;
}

void PassportStamp::process(Frame* frames, size_t count) {
  if (passport_->state().settings.sequence) passport_->clock().set_unix_time(frames, count);
  stampers_[current_thread()]->stamp(frames, count, new_frames());
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PassportStamp)
