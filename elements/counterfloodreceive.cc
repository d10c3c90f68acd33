#include <click/config.h>
#include "counterfloodreceive.hh"

CLICK_DECLS

std::optional<CounterFloodReceive::Bytes> CounterFloodReceive::step(Host& host, passgate::Frame& frame) {
  host.receiver.receive(frame);
  return std::nullopt;
}

CLICK_ENDDECLS
ELEMENT_REQUIRES(CounterFloodStep)
EXPORT_ELEMENT(CounterFloodReceive)
