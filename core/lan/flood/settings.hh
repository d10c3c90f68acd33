// The parameters of counter-flooding. The letters are those of the thesis; `passgate cll plan` gives values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

#include "core/time.hh"

namespace passgate::flood {

using Bytes = std::vector<uint8_t>;

// Which of a period's handshakes get their signatures checked.
enum class Discipline : uint8_t { copies, first, random };

struct Settings {
  static constexpr uint32_t kMaxVerify = 4096;
  static constexpr uint32_t kMaxThreshold = 100'000;
  static constexpr uint32_t kMaxDigests = 1 << 22;
  static constexpr uint64_t kMinPeriod = kMillisecond;
  // A request and its reply may each wait for two periods, and ARP asks again after a second.
  static constexpr uint64_t kMaxPeriod = 250 * kMillisecond;

  uint32_t verify = 50;                       // v: signature checks in a period
  uint64_t period = 55 * kMillisecond;        // t
  uint32_t threshold = 100;                   // f: more handshakes than this in a second are an attack
  uint64_t duration = 15'302 * kMicrosecond;  // p: a flood lasts twice as long
  uint64_t rate = 100'000'000;                // of the link, in bits per second
  uint32_t mtu = 1500;
  uint32_t digests = 65'536;  // different handshakes whose copies are counted exactly
  Discipline discipline = Discipline::copies;
  bool floods = true;  // false: this host sends every handshake once

  // Throws an InputError for settings that contradict each other.
  void check() const;

  // 1 / b: how long an envelope takes on the link, with its Ethernet header and checksum.
  uint64_t frame_time() const { return (mtu + uint64_t{18}) * 8 * kSecond / rate; }
};

// Such as 100Mbps, in bits per second. The engines' own parsers differ in type and range.
uint64_t parse_rate(std::string_view word);

}  // namespace passgate::flood
