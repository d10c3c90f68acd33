#include <click/config.h>
#include "dnssign.hh"

CLICK_DECLS

int DnsSign::configure_from(Args& args) {
  Element* element = nullptr;
  if (args.read_mp("GUARD", ElementCastArg("DnsGuard"), element).complete() < 0) return -1;
  owner_ = static_cast<DnsGuard*>(element);
  return 0;
}

void DnsSign::process(passgate::Frame* frames, size_t count) {
  owner_->clock().set_unix_time(frames, count);
  owner_->guard().sign_responses(frames, count);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(FrameElement)
EXPORT_ELEMENT(DnsSign)
