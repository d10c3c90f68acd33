#include <click/config.h>
#include "piskesicmpsign.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

int PiskesIcmpSign::configure_with_state(Args& args) {
  std::vector<Address> local;
  args.read_m("LOCAL", list_arg(Address::parse), local).execute();
  uint8_t shim_protocol = read_shim_protocol(args);
  uint32_t nonce = read_nonce(args, UINT16_MAX);
  if (args.complete() < 0) return -1;
  signer_ = std::make_unique<ErrorSigner>(std::move(local), shim_protocol, nonce);
  return 0;
}

void PiskesIcmpSign::step(const HostView& view, Frame& frame, size_t cause) {
  signer_->run(view, frame, cause, new_frames());
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(PiskesHostElement)
EXPORT_ELEMENT(PiskesIcmpSign)
