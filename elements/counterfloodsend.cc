#include <click/config.h>
#include "counterfloodsend.hh"

CLICK_DECLS

std::optional<CounterFloodSend::Bytes> CounterFloodSend::step(Host& host, passgate::Frame& frame) {
  return host.sender.send(frame);
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(CounterFloodStep)
EXPORT_ELEMENT(CounterFloodSend)
