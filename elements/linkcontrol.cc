#include <click/config.h>
#include "linkcontrol.hh"

#include "arguments.hh"

CLICK_DECLS

using namespace passgate;

int LinkControl::configure_from(Args& args) {
  return args.read_mp("DIRECTION", choice_arg<bool>({{"in", true}, {"out", false}}), link_.inbound)
      .read("ADDRESSES", list_arg(InterfaceAddress::parse), link_.addresses)
      .read("GTSM", link_.gtsm)
      .complete();
}

void LinkControl::process(Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) sort_link_control(link_, frames[i]);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(LinkControl)
