#include "core/piskes/hosts/reassembly.hh"

#include "core/net/fragment.hh"

namespace passgate::piskes {

Whole Whole::copy_of(const Frame& frame, const IpPacket& ip) {
  Whole copy;
  copy.bytes.assign(kHeadroom, 0);
  copy.bytes.insert(copy.bytes.end(), frame.data, ip.end());
  copy.frame = frame;
  copy.frame.data = copy.bytes.data() + kHeadroom;
  copy.frame.length = ip.end() - frame.data;
  copy.ip = ip;
  copy.ip.header = copy.frame.data + (ip.header - frame.data);
  return copy;
}

struct Reassembly::Piece {
  const uint8_t* data;
  size_t size;
  size_t offset;
  bool more;
  uint32_t id;
  uint8_t protocol;

  // The size is zero if there is no data.
  static Piece of(const IpPacket& ip) {
    if (!ip.v6) {
      uint16_t field = load16(ip.header + ipv4::kFragment);
      return {ip.payload(),
              ip.payload_length(),
              (field & ipv4::kOffsetMask) * size_t{8},
              (field & ipv4::kMoreFragments) != 0,
              load16(ip.header + ipv4::kId),
              ip.protocol()};
    }
    if (ip.payload_length() < ipv6::kFragmentHeaderSize) return {};
    const uint8_t* header = ip.payload();
    return {header + ipv6::kFragmentHeaderSize,
            ip.payload_length() - ipv6::kFragmentHeaderSize,
            load16(header + 2) & size_t{0xFFF8},
            (header[3] & 1) != 0,
            load32(header + 4),
            header[0]};
  }

  size_t end() const { return offset + size; }
  bool sound() const { return size > 0 && !(more && size % 8) && end() <= kMaxIpLength; }
};

bool Reassembly::Partial::fits(const Piece& piece) const {
  if (data.size() == kMaxPieces || (total && piece.end() > total)) return false;
  auto next = data.lower_bound(piece.offset);
  if (next != data.end() && (!piece.more || next->first < piece.end())) return false;
  if (next == data.begin()) return true;
  --next;
  return next->first + next->second.size() <= piece.offset;
}

bool Reassembly::Partial::join(Whole& whole) const {
  size_t header_length = headers.size() - link_length;
  if (header_length + total > kMaxIpLength) return false;
  whole.bytes.assign(Whole::kHeadroom, 0);
  whole.bytes.insert(whole.bytes.end(), headers.begin(), headers.end());
  for (const auto& [offset, bytes] : data) whole.bytes.insert(whole.bytes.end(), bytes.begin(), bytes.end());

  whole.frame.data = whole.bytes.data() + Whole::kHeadroom;
  whole.frame.length = headers.size() + total;
  IpPacket& ip = whole.ip;
  ip = {whole.frame.data + link_length, 0, static_cast<uint16_t>(header_length), std::get<0>(name).v6};
  ip.set_length(header_length + total);
  ip.protocol() = protocol;
  if (!ip.v6) store16(ip.header + ipv4::kFragment, 0);
  ip.update_checksum();
  whole.id = std::get<2>(name);
  whole.largest_piece = largest_piece;
  return true;
}

Reason Reassembly::add(const Frame& frame, const IpPacket& ip, Whole& whole) {
  Piece piece = Piece::of(ip);
  if (!piece.sound()) return Reason::host_bad_fragment;

  while (!partials_.empty() && partials_.front().since + kLifetime < frame.time) partials_.pop_front();
  Partial::Name name{ip.source(), ip.destination(), piece.id, ip.v6 ? 0 : piece.protocol};
  auto partial =
      std::find_if(partials_.begin(), partials_.end(), [&](const Partial& it) { return it.name == name; });
  if (partial == partials_.end()) {
    if (partials_.size() == kMaxPackets) partials_.pop_front();
    partial = partials_.insert(partials_.end(), {name, frame.time});
  }
  // The host sees only what is joined here, so dropping the one piece leaves nothing ambiguous.
  if (!partial->fits(piece)) return Reason::host_bad_fragment;

  partial->data[piece.offset].assign(piece.data, piece.data + piece.size);
  partial->held += piece.size;
  partial->largest_piece = std::max(partial->largest_piece, ip.length);
  if (!piece.more) partial->total = piece.end();
  if (piece.offset == 0) {
    partial->headers.assign(frame.data, ip.payload());
    partial->link_length = ip.header - frame.data;
    partial->protocol = piece.protocol;
  }
  if (partial->held != partial->total) return Reason::host_fragment_held;

  whole.frame.time = frame.time;
  bool joined = partial->join(whole);
  partials_.erase(partial);
  return joined ? Reason::sound : Reason::host_bad_fragment;
}

bool Whole::emit(uint32_t limit, size_t cause, std::vector<NewFrame>& made) {
  if (ip.length <= limit) {
    made.push_back({cause, Exit::onward, {frame.data, ip.end()}});
    return true;
  }
  if (ip.v6) {
    uint8_t* header = frame.insert(ip.payload(), ipv6::kFragmentHeaderSize);
    ip.header -= ipv6::kFragmentHeaderSize;
    store32(header, uint32_t{ip.protocol()} << 24);
    store32(header + 4, id);
    ip.protocol() = protocol::kFragment;
    ip.set_length(ip.length + ipv6::kFragmentHeaderSize);
  }
  auto pieces = split_packet(frame, ip, limit);
  for (auto& piece : pieces) made.push_back({cause, Exit::onward, std::move(piece)});
  return !pieces.empty();
}

}  // namespace passgate::piskes
