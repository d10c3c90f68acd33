// The payment that follows a request, and the alert that asks for one. docs/puzzle-format.md has the layouts.
#pragma once

#include "core/lan/puzzles/puzzle.hh"

namespace passgate::puzzles {

inline constexpr size_t kFooterSize = 16, kAlertSize = 56, kMinInquirySize = 72;
inline constexpr uint8_t kMaxCopies = 16;
inline constexpr uint16_t kAlertEtherType = 0x88B6;

enum class Freshness : uint8_t { none, beacon, challenge };

// An address and a port, or nothing for a frame.
struct Endpoint {
  std::array<uint8_t, 19> bytes{};  // their length comes first

  View view() const { return {bytes.data(), size_t{1} + bytes[0]}; }
  bool operator==(const Endpoint& other) const { return bytes == other.bytes; }
};

struct Request {
  Endpoint client, server;
  View bytes;

  Digest id() const { return hash({client.view(), server.view(), bytes}); }
  // What an alert calls it.
  uint64_t tag() const { return load64(hash({bytes}).data()); }
};

struct Footer {
  uint16_t request_size = 0;
  uint16_t difficulty = 0;
  uint32_t epoch = 0;
  Scheme scheme = Scheme::inquiry;
  Freshness freshness = Freshness::none;
  uint8_t attempt = 0;

  static bool ends(View message);
  // Nothing if the footer is unsound, or the message too short for what it declares.
  static std::optional<Footer> parse(View message);

  std::array<uint8_t, kFooterSize> bytes() const;
  View answer_in(View message) const;
  // The size of the whole message, which padding brings up to `least`.
  size_t message_size(size_t least) const;
  // All that follows the request.
  Buffer trailer(View answer, size_t least) const;

  // `salt` is the beacon or the challenge that the footer names, if it names one.
  Puzzle puzzle(const Digest& id, const Digest& salt) const;
};

struct Alert {
  Scheme scheme;
  Freshness freshness;
  uint8_t copies;
  uint16_t difficulty;
  uint16_t padding;
  uint32_t epoch;
  uint64_t tag;
  Digest challenge;

  static std::optional<Alert> parse(View message);
  std::array<uint8_t, kAlertSize> bytes() const;
};

}  // namespace passgate::puzzles
