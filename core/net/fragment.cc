#include "core/net/fragment.hh"

#include "core/net/options.hh"

namespace passgate {
namespace {

constexpr size_t kUnit = 8;

// Both families keep the offset and the "more" flag in one 16-bit field, at different bits.
struct OffsetField {
  size_t position;  // from the start of the IP header
  unsigned shift;
  uint16_t more;
};

void blank_uncopied_options(const IpPacket& ip) {
  constexpr uint8_t kCopied = 0x80;
  for_each_option(ip.header + ipv4::kHeaderSize, ip.payload(), [](uint8_t* option, size_t size) {
    if (!(option[0] & kCopied)) std::memset(option, kNopOption, size);
  });
}

}  // namespace

std::vector<std::vector<uint8_t>> split_packet(const Frame& frame, const IpPacket& ip, size_t limit) {
  size_t headers = ip.header_length;
  OffsetField field{ipv4::kFragment, 0, ipv4::kMoreFragments};
  if (ip.v6) {
    size_t position = ip.fragment_header() - ip.header;
    headers = position + ipv6::kFragmentHeaderSize;
    field = {position + 2, 3, 1};
  }
  uint16_t original = load16(ip.header + field.position);
  size_t offset = (original >> field.shift & ipv4::kOffsetMask) * kUnit;
  size_t total = ip.length - headers;
  if (limit < headers + kUnit || offset + total > kMaxIpLength) return {};

  size_t link_length = ip.header - frame.data;
  size_t step = (limit - headers) / kUnit * kUnit;
  std::vector<std::vector<uint8_t>> pieces;
  for (size_t done = 0; done < total; done += step) {
    size_t size = std::min(step, total - done);
    const uint8_t* data = ip.header + headers + done;
    std::vector<uint8_t>& bytes = pieces.emplace_back(frame.data, ip.header + headers);
    bytes.insert(bytes.end(), data, data + size);

    IpPacket piece = ip;
    piece.header = bytes.data() + link_length;
    piece.set_length(headers + size);
    uint16_t more = done + size < total ? field.more : 0;
    store16(piece.header + field.position, (original + (done / kUnit << field.shift)) | more);
    if (!ip.v6 && done > 0) blank_uncopied_options(piece);
    piece.update_checksum();
  }
  return pieces;
}

}  // namespace passgate
