// The layout of a DNS message and of the PISKES option in it (docs/dns-guard.md, "The option").
#pragma once

#include <algorithm>
#include <cstddef>

#include "core/crypto/block.hh"
#include "core/net/bytes.hh"

namespace passgate::piskes::dns {

// Offsets, sizes and flags.
namespace header {
inline constexpr size_t kFlags = 2, kQuestions = 4, kAnswers = 6, kAuthorities = 8, kAdditionals = 10,
                        kSize = 12;
inline constexpr uint16_t kResponse = 0x8000, kOpcode = 0x7800, kTruncated = 0x0200,
                          kRecursionDesired = 0x0100, kRefused = 5;
}  // namespace header

namespace opt {
inline constexpr size_t kType = 1, kUdpSize = 3, kDataLength = 9, kSize = 11;
inline constexpr uint16_t kTypeNumber = 41, kLeastUdpSize = 512, kUsualUdpSize = 1232;
}  // namespace opt

namespace option {
inline constexpr size_t kDataLength = 2, kData = 4;  // of any option
inline constexpr size_t kLength = 4, kAs = 6, kTimestamp = 10, kMac = 16, kSize = 32;
inline constexpr uint16_t kCode = 65053;
}  // namespace option

inline constexpr size_t kMaxNameSize = 255, kMaxLabelSize = 63;

// What a refused client is told.
enum class Refusal : uint8_t { bad_mac = 1, bad_time, no_secret, wrong_origin, restarted };

// A view of a message.
struct Message {
  uint8_t* data;
  uint32_t length;
  uint16_t question_end;
  uint16_t opt;  // where the OPT record starts if it is the last record, or zero
  bool has_opt;
  bool has_option;

  uint8_t* end() const { return data + length; }
  uint16_t flags() const { return load16(data + header::kFlags); }

  // With `has_option`.
  uint8_t* option() const { return end() - option::kSize; }
  uint8_t* mac() const { return end() - kBlockSize; }
  uint32_t as() const { return load32(option() + option::kAs); }
  uint64_t timestamp() const { return load64(option() + option::kTimestamp - 2) & 0xFFFF'FFFF'FFFF; }

  // Each says whether its part is well formed. The second needs the first.
  bool parse_question();
  bool parse_records();

  // Makes the header count no records but `additionals`, and ends the message after its question.
  void cut_records(uint16_t additionals) {
    store32(data + header::kAnswers, 0);
    store16(data + header::kAdditionals, additionals);
    length = question_end;
  }

 private:
  static constexpr size_t kMalformed = 1 << 20;  // past the end of any message

  size_t skip_name(size_t at, bool may_point) const;
  bool parse_options();
};

// A pointer ends a name and is never followed, so it cannot loop.
inline size_t Message::skip_name(size_t at, bool may_point) const {
  for (size_t limit = std::min<size_t>(length, at + kMaxNameSize); at < limit;) {
    size_t size = data[at];
    if (size == 0) return at + 1;
    if (size > kMaxLabelSize) return may_point && size >= 0xC0 ? at + 2 : kMalformed;
    at += 1 + size;
  }
  return kMalformed;
}

inline bool Message::parse_question() {
  if (length < header::kSize) return false;
  uint16_t questions = load16(data + header::kQuestions);
  size_t at = questions == 1 ? skip_name(header::kSize, false) + 4 : header::kSize;
  question_end = at;
  return questions <= 1 && at <= length;
}

inline bool Message::parse_records() {
  size_t at = question_end;
  opt = 0;
  has_opt = has_option = false;
  size_t additionals = load16(data + header::kAdditionals);
  size_t left = additionals + load16(data + header::kAnswers) + load16(data + header::kAuthorities);
  for (; left > 0; left--) {
    size_t fields = skip_name(at, true);
    if (fields + 10 > length) return false;
    bool is_opt = fields == at + 1 && load16(data + fields) == opt::kTypeNumber && left <= additionals;
    has_opt |= is_opt;
    opt = is_opt ? at : 0;
    at = fields + 10 + load16(data + fields + 8);
  }
  return at == length && (!opt || parse_options());
}

inline bool Message::parse_options() {
  size_t at = opt + opt::kSize;
  while (at + option::kData <= length) {
    has_option = at + option::kSize == length && load16(data + at) == option::kCode;
    at += option::kData + load16(data + at + option::kDataLength);
    has_option &= at == length;
  }
  return at == length;
}

// An OPT record's fixed part, for `size` bytes of options.
inline void write_opt(uint8_t* at, size_t size) {
  std::fill_n(at, opt::kSize, 0);
  store16(at + opt::kType, opt::kTypeNumber);
  store16(at + opt::kUdpSize, opt::kUsualUdpSize);
  store16(at + opt::kDataLength, size);
}

inline void write_option_header(uint8_t* at, size_t size) {
  store16(at, option::kCode);
  store16(at + option::kDataLength, size - option::kData);
}

}  // namespace passgate::piskes::dns
