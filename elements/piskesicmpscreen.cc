#include <click/config.h>
#include "piskesicmpscreen.hh"

#include "arguments.hh"
#include "core/piskes/hosts/errors.hh"

CLICK_DECLS

using namespace passgate;

int PiskesIcmpScreen::configure_from(Args& args) {
  return args.read_mp("LOCAL", list_arg(Address::parse), local_).complete();
}

void PiskesIcmpScreen::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) piskes::screen(local_, frames[i]);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(PiskesIcmpScreen)
