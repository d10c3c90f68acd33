#include "core/net/tcp.hh"

#include "core/net/checksum.hh"
#include "core/net/options.hh"

namespace passgate::tcp {

bool clamp_mss(uint8_t* segment, size_t length, uint16_t limit) {
  constexpr size_t kChecksum = 16;
  constexpr uint8_t kMssOption = 2;
  size_t header_length = (segment[12] >> 4) * 4;
  if (header_length > length) return false;

  uint16_t before = checksum_of(add_words(segment, header_length));
  bool lowered = false;
  for_each_option(segment + kHeaderSize, segment + header_length, [&](uint8_t* option, size_t size) {
    if (option[0] != kMssOption || size != 4 || load16(option + 2) <= limit) return;
    store16(option + 2, limit);
    lowered = true;
  });
  if (!lowered) return false;
  // Choose the checksum that gives the header its former sum.
  store16(segment + kChecksum, 0);
  store16(segment + kChecksum, checksum_of(add_words(segment, header_length, before)));
  return true;
}

}  // namespace passgate::tcp
