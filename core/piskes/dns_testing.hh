// Helpers for the tests of the DNS guard.
#pragma once

#include "core/passport/table_update.hh"
#include "core/piskes/dns_guard.hh"
#include "core/piskes/key_update.hh"
#include "core/testing.hh"

namespace passgate::piskes::dns {

// The golden packets of tests/piskes/test_dns_guard.py, which the model made: a query from 10.1.0.1 of AS
// 64501 to 10.2.0.53 of AS 64500, the server's response, and that response with the option.
inline constexpr uint64_t kNow = 1'800'000'000 * kSecond;
inline constexpr char kSecretLine[] =
    "secret 65053 1799884800 1799971200 000102030405060708090a0b0c0d0e0f\n"
    "secret 65053 1799971200 1800057600 101112131415161718191a1b1c1d1e1f\n";
inline constexpr char kQuery[] =
    "020000000002020000000001080045000068000100004011664c0a0100010a0200350fa00035005405bd000101000001"
    "00000000000103777777076578616d706c6503636f6d000001000100002904d0000000000020fe1d001c004c0000fbf5"
    "01a3185c5000275eaedf5561e2d5a46143178ee89cb2";
inline constexpr char kResponse[] =
    "020000000001020000000002080045000058000100004011665c0a0200350a01000100350fa00044bb7d000181000001"
    "00010000000103777777076578616d706c6503636f6d0000010001c00c000100010000003c0004c000020100002904d0"
    "000000000000";
inline constexpr char kSigned[] =
    "020000000001020000000002080045000078000100004011663c0a0200350a01000100350fa00064eff8000181000001"
    "00010000000103777777076578616d706c6503636f6d0000010001c00c000100010000003c0004c000020100002904d0"
    "000000000020fe1d001c005c0000fbf501a3185c5000e0620199aaabf45318f433397b721dfe";

// The golden query, in either family and with another name.
inline Bytes query_for(bool v6, const Bytes& name, uint16_t port = 53) {
  constexpr size_t kMessageAt = kEthernetHeaderSize + ipv4::kHeaderSize + udp::kSize;
  const Bytes golden = from_hex(kQuery);
  Bytes message(golden.begin() + kMessageAt, golden.begin() + kMessageAt + header::kSize);
  message.insert(message.end(), name.begin(), name.end());
  message.insert(message.end(), golden.end() - option::kSize - opt::kSize - 4, golden.end());

  Bytes bytes(kEthernetHeaderSize + fixed_header_size(v6) + udp::kSize);
  store16(&bytes[2 * kEthernetAddressSize], v6 ? ether_type::kIpv6 : ether_type::kIpv4);
  bytes.insert(bytes.end(), message.begin(), message.end());
  IpPacket ip = write_ip_header(&bytes[kEthernetHeaderSize], fixed_header_size(v6), protocol::kUdp, 64,
                                Address::parse(v6 ? "2001:db8::1" : "10.1.0.1"),
                                Address::parse(v6 ? "2001:db8::35" : "10.2.0.53"));
  Datagram datagram{ip, ip.payload()};
  store16(datagram.udp + udp::kSourcePort, 4);
  store16(datagram.udp + udp::kDestinationPort, port);
  Frame frame{bytes.data(), 0, {}, {}, 0};
  datagram.finish(frame, message.size());
  return bytes;
}

struct Site {
  explicit Site(size_t threads = 1, AesKernel kernel = AesKernel::vaes)
      : routing(settings(threads)), state(routing, kernel) {
    passport::TableUpdate routes(routing);
    routes.stage_routes("route 10.1.0.0/16 64501");
    routes.commit();
    load(kSecretLine);
  }

  static passport::Settings settings(size_t threads) {
    passport::Settings settings;
    settings.as = 64500;
    settings.threads = threads;
    return settings;
  }
  void load(std::string_view lines) {
    update.stage(lines);
    update.commit();
  }

  passport::State routing;
  State state;
  KeyUpdate update{state};
};

inline Settings small() {
  Settings settings;
  settings.freshness.rate = 10'000;
  settings.pending = 1024;
  return settings;
}

// Each works in a buffer that ends with the frame, so that a sanitizer sees any read past it.
inline Reason ask(Guard& guard, Bytes& bytes, uint64_t time = kNow, size_t thread = 0) {
  Bytes buffer = bytes;
  Frame frame{buffer.data(), static_cast<uint32_t>(buffer.size()), {}, {}, time};
  guard.check_queries(&frame, 1, thread);
  bytes.assign(frame.data, frame.data + frame.length);
  return frame.reason;
}

inline Reason answer(Guard& guard, Bytes& bytes, uint64_t time = kNow) {
  Bytes buffer(Guard::kHeadroom + bytes.size());
  Frame frame{buffer.data() + Guard::kHeadroom, static_cast<uint32_t>(bytes.size()), {}, {}, time};
  std::copy(bytes.begin(), bytes.end(), frame.data);
  guard.sign_responses(&frame, 1);
  bytes.assign(frame.data, frame.data + frame.length);
  return frame.reason;
}

}  // namespace passgate::piskes::dns
