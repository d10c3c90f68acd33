#include <click/config.h>
#include "piskesicmpcheck.hh"

CLICK_DECLS

using namespace passgate;
using namespace passgate::piskes;

int PiskesIcmpCheck::configure_with_state(Args& args) {
  constexpr uint32_t kErrorsPerSecond = 10'000;
  PrefixSet signers = read_prefixes(args, "SIGNERS", false);
  std::vector<Address> outside = read_public(args);
  uint8_t shim_protocol = read_shim_protocol(args);
  Freshness* seen = complete_with_freshness(args, kErrorsPerSecond);
  if (!seen) return -1;
  checker_ = std::make_unique<ErrorChecker>(std::move(signers), std::move(outside), shim_protocol, *seen);
  return 0;
}

void PiskesIcmpCheck::step(const HostView& view, Frame& frame, size_t) { checker_->run(view, frame); }

CLICK_ENDDECLS
ELEMENT_REQUIRES(PiskesHostElement)
EXPORT_ELEMENT(PiskesIcmpCheck)
