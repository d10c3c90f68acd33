// Tables and packets for the tests of FPAC. Reservations run from AS 1 to AS 4 of the test path.
#pragma once

#include <numeric>

#include "core/fpac/steps.hh"
#include "core/passport/testing.hh"

namespace passgate::fpac {

inline const std::string kSecret = "000102030405060708090a0b0c0d0e0f";
inline const std::string kOtherSecret = "f0e1d2c3b4a5968778695a4b3c2d1e0f";

// A reservation in each family, whose rate is no limit unless `words` set another.
inline std::string reserve(const std::string& words) {
  std::string rest = " rate=1000000000000 " + words + "\n";
  return "reserve 10.1.0.0/16 7 to=10.4.0.0/15" + rest + "reserve 2001:db8:1::/48 7 to=2001:db8:4::/47" +
         rest;
}
inline std::string with_secret(const std::string& words = "") {
  return reserve("secret0=" + kSecret + " send=0 " + words);
}

inline Bytes plain_packet(bool v6, uint32_t length = 100) {
  Bytes bytes(kEthernetHeaderSize + length);
  std::iota(bytes.begin(), bytes.end(), 0);
  store16(&bytes[12], v6 ? ether_type::kIpv6 : ether_type::kIpv4);
  write_ip_header(&bytes[kEthernetHeaderSize], length, protocol::kUdp, 64, passport::host(1, v6),
                  passport::host(4, v6))
      .update_checksum();
  return bytes;
}

inline Code code_of(Bytes& bytes) { return find_code(passport::ip_of(bytes)); }

// One router's FPAC.
struct Node {
  explicit Node(const std::string& text, const Settings& settings = {}) : table(settings) { update(text); }

  void update(const std::string& text) {
    table.stage(text);
    table.commit();
  }

  std::vector<Reason> stamp(std::vector<Bytes>& packets, size_t thread = 0) {
    return passport::run(packets, kMaxBatch, kMaxOverhead, [&](Frame* frames, size_t count, auto& made) {
      fpac::stamp(table, port, frames, count, made, thread);
    });
  }
  std::vector<Bytes> send(size_t count, bool v6 = false) {
    std::vector<Bytes> packets(count, plain_packet(v6));
    stamp(packets);
    return packets;
  }

  Reason classify(Bytes& packet, uint64_t time = 0) {
    Frame frame = passport::frame_of(packet, time);
    fpac::classify(table, frame);
    return frame.reason;
  }
  std::vector<Reason> classify(std::vector<Bytes> packets, size_t batch, size_t thread = 0) {
    return passport::run(packets, batch, 0, [&](Frame* frames, size_t count, auto&) {
      fpac::classify(table, frames, count, thread);
    });
  }
  size_t count(Reason reason, std::vector<Bytes> packets, uint64_t time = 0) {
    return std::count_if(packets.begin(), packets.end(),
                         [&](Bytes& packet) { return classify(packet, time) == reason; });
  }

  Table table;
  Port port{passport::kMtu, {passport::host(1, false), passport::host(1, true)}};
};

}  // namespace passgate::fpac
