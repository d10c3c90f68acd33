#include "core/lan/puzzles/format.hh"

#include <algorithm>

namespace passgate::puzzles {
namespace {

constexpr uint32_t kFooterMagic = 0x5047505A, kAlertMagic = 0x50475041;  // PGPZ, PGPA
constexpr uint8_t kVersion = 1;

}  // namespace

bool Footer::ends(View message) { return message.size >= 4 && load32(message.end() - 4) == kFooterMagic; }

std::optional<Footer> Footer::parse(View message) {
  if (message.size < kFooterSize || !ends(message)) return std::nullopt;
  const uint8_t* at = message.end() - kFooterSize;
  Footer footer{load16(at), load16(at + 2), load32(at + 4), Scheme{at[8]}, Freshness{at[9]}, at[10]};
  bool known = footer.scheme == Scheme::inquiry || answer_size(footer.scheme, footer.difficulty) != 0;
  if (at[11] != kVersion || !known || footer.freshness > Freshness::challenge) return std::nullopt;
  if (message.size < footer.message_size(0)) return std::nullopt;
  return footer;
}

std::array<uint8_t, kFooterSize> Footer::bytes() const {
  std::array<uint8_t, kFooterSize> out;
  store16(&out[0], request_size);
  store16(&out[2], difficulty);
  store32(&out[4], epoch);
  out[8] = static_cast<uint8_t>(scheme);
  out[9] = static_cast<uint8_t>(freshness);
  out[10] = attempt;
  out[11] = kVersion;
  store32(&out[12], kFooterMagic);
  return out;
}

View Footer::answer_in(View message) const {
  size_t size = answer_size(scheme, difficulty);
  return {message.end() - kFooterSize - size, size};
}

size_t Footer::message_size(size_t least) const {
  if (scheme == Scheme::inquiry) least = kMinInquirySize;
  return std::max(least, request_size + answer_size(scheme, difficulty) + kFooterSize);
}

Buffer Footer::trailer(View answer, size_t least) const {
  Buffer out(message_size(least) - request_size);
  auto footer = bytes();
  std::copy_backward(answer.data, answer.end(), std::copy_backward(footer.begin(), footer.end(), out.end()));
  return out;
}

Puzzle Footer::puzzle(const Digest& id, const Digest& salt) const {
  // A challenge is made from the id already, as the server sees it.
  View fresh = freshness == Freshness::none ? View() : salt;
  View bound = freshness == Freshness::challenge ? View() : id;
  return {scheme, difficulty, hash({bytes(), fresh, bound})};
}

std::optional<Alert> Alert::parse(View message) {
  const uint8_t* at = message.data;
  if (message.size != kAlertSize || load32(at) != kAlertMagic || at[4] != kVersion) return std::nullopt;
  Alert alert{Scheme{at[5]},   Freshness{at[6]}, at[7],           load16(at + 8),
              load16(at + 10), load32(at + 12),  load64(at + 16), load_raw<Digest>(at + 24)};
  bool sound = answer_size(alert.scheme, alert.difficulty) != 0 && alert.freshness <= Freshness::challenge &&
               alert.copies >= 1 && alert.copies <= kMaxCopies;
  return sound ? std::optional(alert) : std::nullopt;
}

std::array<uint8_t, kAlertSize> Alert::bytes() const {
  std::array<uint8_t, kAlertSize> out;
  store32(&out[0], kAlertMagic);
  out[4] = kVersion;
  out[5] = static_cast<uint8_t>(scheme);
  out[6] = static_cast<uint8_t>(freshness);
  out[7] = copies;
  store16(&out[8], difficulty);
  store16(&out[10], padding);
  store32(&out[12], epoch);
  store64(&out[16], tag);
  store_raw(&out[24], challenge);
  return out;
}

}  // namespace passgate::puzzles
