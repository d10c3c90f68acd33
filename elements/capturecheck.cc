#include <click/config.h>
#include "capturecheck.hh"

#include "arguments.hh"
#include "core/net/capture.hh"

CLICK_DECLS

using namespace passgate;

int CaptureCheck::configure_from(Args& args) { return args.complete(); }

void CaptureCheck::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) {
    if (check_captured(frames[i])) mended_++;
  }
}

void CaptureCheck::reset_counters() {
  FrameElement::reset_counters();
  mended_ = 0;
}

void CaptureCheck::add_handlers() {
  FrameElement::add_handlers();
  add_read_handler("mended", [](Element* element, void*) {
    return number_text(static_cast<CaptureCheck*>(element)->mended_.load());
  });
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(CaptureCheck)
