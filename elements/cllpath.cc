#include <click/config.h>
#include "cllpath.hh"

#include "core/lan/cll/link.hh"

CLICK_DECLS

using namespace passgate;
using cll::Link;

namespace {

int read_state(Args& args, CLLState*& state) {
  state = CLLState::read_from(args);
  return state ? args.complete() : -1;
}

// Takes a batch through one direction of the link. `to_wire` is the exit that leads there.
template <void (Link::*kStep)(Frame&, cll::Output&)>
void run(CLLState& state, Frame* frames, size_t count, Exit to_wire, std::vector<NewFrame>& made) {
  Exit to_stack = to_wire == Exit::onward ? Exit::aside : Exit::onward;
  state.with_link([&](Link& link, uint64_t now) {
    for (size_t i = 0; i < count; i++) {
      cll::Output output;
      frames[i].time = now;
      (link.*kStep)(frames[i], output);
      for (cll::Bytes& bytes : output.to_wire) made.push_back({i, to_wire, std::move(bytes)});
      for (cll::Bytes& bytes : output.to_stack) made.push_back({i, to_stack, std::move(bytes)});
    }
  });
}

}  // namespace

CLLSend::CLLSend() : FrameElement(2, Link::kHeadroom) {}

int CLLSend::configure_from(Args& args) { return read_state(args, state_); }

int CLLSend::initialize(ErrorHandler* errh) {
  uint64_t retry = state_->with_link([](Link& link, uint64_t) { return link.settings().retry; });
  period_ = Timestamp::make_nsec(std::clamp(retry / 10, kMillisecond, 25 * kMillisecond));
  timer_.initialize(this);
  timer_.schedule_after(period_);
  return FrameElement::initialize(errh);
}

void CLLSend::process(Frame* frames, size_t count) {
  run<&Link::send>(*state_, frames, count, Exit::onward, new_frames());
}

void CLLSend::run_timer(Timer*) {
  cll::Output due;
  state_->with_link([&](Link& link, uint64_t now) { link.tick(now, due); });
  timer_.schedule_after(period_);
  for (const cll::Bytes& bytes : due.to_wire) send_new(bytes);
}

int CLLReceive::configure_from(Args& args) { return read_state(args, state_); }

void CLLReceive::process(Frame* frames, size_t count) {
  run<&Link::receive>(*state_, frames, count, Exit::aside, new_frames());
}

int CLLSort::configure_from(Args& args) { return read_state(args, state_); }

void CLLSort::process(Frame* frames, size_t count) {
  state_->with_link([&](Link& link, uint64_t) {
    for (size_t i = 0; i < count; i++) link.sort(frames[i]);
  });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement CLLState)
EXPORT_ELEMENT(CLLSend)
EXPORT_ELEMENT(CLLReceive)
EXPORT_ELEMENT(CLLSort)
