#include "core/lan/flood/envelope.hh"

#include <algorithm>

#include "core/lan/flood/handshake.hh"

namespace passgate::flood {
namespace {

constexpr uint32_t kEnvelopeMark = link_layer_mark(16);

constexpr size_t kAddressSize = 6, kEthernetSize = 14;
constexpr size_t kSourceAt = 6, kEtherTypeAt = 12, kLengthAt = 16, kDestinationAt = 18, kInnerTypeAt = 24,
                 kPayloadAt = 26;

}  // namespace

bool is_envelope(const Frame& frame) { return frame.length >= kLengthAt && mark_of(frame) == kEnvelopeMark; }

std::optional<Bytes> wrap(const Frame& frame, uint32_t mtu) {
  size_t payload = frame.length - kEthernetSize;
  if (kPayloadAt + payload > kEthernetSize + mtu) return std::nullopt;
  Bytes envelope(kEthernetSize + mtu);
  uint8_t* out = envelope.data();
  std::fill_n(out, kAddressSize, 0xFF);
  std::copy_n(frame.data + kSourceAt, kAddressSize, out + kSourceAt);
  store32(out + kEtherTypeAt, kEnvelopeMark);
  store16(out + kLengthAt, payload);
  std::copy_n(frame.data, kAddressSize, out + kDestinationAt);
  std::copy(frame.data + kEtherTypeAt, frame.data + frame.length, out + kInnerTypeAt);
  return envelope;
}

std::optional<Reason> unwrap(Frame& frame, uint32_t mtu) {
  uint8_t* in = frame.data;
  if (frame.length < kEthernetSize + mtu) return Reason::flood_unpadded;
  if (std::count(in, in + kAddressSize, 0xFF) != kAddressSize) return Reason::flood_unicast;
  size_t payload = load16(in + kLengthAt);
  if (kPayloadAt + payload > kEthernetSize + mtu) return Reason::flood_malformed;

  frame.data = in + kPayloadAt - kEthernetSize;
  frame.length = kEthernetSize + payload;
  std::copy_n(in + kDestinationAt, kAddressSize, frame.data);
  std::copy_n(in + kSourceAt, kAddressSize, frame.data + kSourceAt);
  return std::nullopt;
}

}  // namespace passgate::flood
