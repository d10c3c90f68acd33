// A LAN of links under simulated time, on a hub that can lose, delay and repeat frames.
#pragma once

#include <functional>
#include <random>

#include "core/lan/cll/link.hh"

namespace passgate::cll {

inline constexpr uint64_t kDawn = 1'800'000'000 * kSecond;
inline constexpr Key kAuthoritySeed = {0xCA};

// Host n has these, and a key that starts with n.
inline Mac mac_of(uint32_t host) { return 0x0200'0000'0000 + host; }
inline Ipv4 ip_of(uint32_t host) { return 0x0A00'0000 + host; }
inline SigningKey key_of(uint32_t host) { return SigningKey({static_cast<uint8_t>(host)}); }

struct Terms {
  uint64_t end = kDawn + 86400 * kSecond;
  uint8_t flags = 0;
  std::optional<Mac> mac = {};
  SigningKey issuer{kAuthoritySeed};
};

inline Credential certify(uint32_t host, const Terms& terms = {}) {
  Credential bytes(kCertificateSize);
  bytes[0] = kVersion;
  bytes[Certificate::kFlags] = terms.flags;
  store_mac(&bytes[Certificate::kMac], terms.mac.value_or(mac_of(host)));
  store32(&bytes[Certificate::kIpv4], ip_of(host));
  if (terms.flags & Certificate::kDhcpServer) store32(&bytes[Certificate::kPoolLast], ip_of(255));
  store64(&bytes[Certificate::kEnd], terms.end / kSecond);
  store_raw(&bytes[Certificate::kKey], key_of(host).public_key());
  terms.issuer.sign({kCertificateLabel, piece(bytes.data(), Certificate::kSignature)},
                    &bytes[Certificate::kSignature]);
  return bytes;
}

// A UDP datagram that holds a number.
inline Bytes datagram(uint32_t from, Mac to, uint32_t number = 0, size_t size = 60) {
  Bytes frame = blank_frame(to, mac_of(from), Kind::none, size);
  store16(&frame[kBodyAt], ether_type::kIpv4);
  write_ip_header(&frame[kEthernetHeaderSize], size - kEthernetHeaderSize, 17, 64, address_of(ip_of(from)),
                  address_of(ip_of(to & 0xFF)));
  store32(&frame[size - 4], number);
  return frame;
}

inline Bytes arp_request(uint32_t from, uint32_t sought) {
  Bytes frame = arp_reply(ip_of(from), mac_of(from), ip_of(sought), kBroadcast);
  store16(&frame[arp::kOperation], arp::kRequest);
  return frame;
}

class Lan {
 public:
  struct Host {
    Settings settings;
    Credential credential;
    Stored last_sent;
    std::vector<Record> records;
    std::optional<Link> link;
    int64_t clock_error = 0;
    std::vector<Bytes> delivered;
  };

  // How many copies of a frame arrive.
  std::function<int(const Bytes&)> copies = [](const Bytes&) { return 1; };
  uint64_t jitter = 0;
  uint64_t now = kDawn;
  std::vector<Bytes> capture;
  std::mt19937_64 random{1};

  Host& operator[](uint32_t host) { return hosts_.at(host); }
  Link& link(uint32_t host) {
    return hosts_.at(host).link.value();
  }  // NOLINT(bugprone-unchecked-optional-access)

  void add(uint32_t host, const Settings& settings = {}, size_t peers = 8) {
    hosts_.erase(host);
    hosts_.emplace(host, Host{settings, certify(host), {}, std::vector<Record>(peers), {}, 0, {}});
    restart(host);
  }

  // Only the stored records survive.
  void restart(uint32_t number) {
    Host& host = hosts_.at(number);
    Memory memory{&host.last_sent, host.records.data(), host.records.size()};
    host.link.emplace(host.settings, SigningKey(kAuthoritySeed).public_key(), key_of(number), memory)
        .install(host.credential);
  }

  Reason send(uint32_t host, const Bytes& frame) { return step(host, frame, true); }
  Reason receive(uint32_t host, const Bytes& frame) { return step(host, frame, false); }

  // What a host sends for a frame, caught before anyone has it.
  Bytes intercept(uint32_t host, const Bytes& frame) {
    send(host, frame);
    in_flight_.clear();
    return capture.back();
  }

  void run(uint64_t duration, uint64_t tick = kMillisecond) {
    for (uint64_t end = now + duration; now < end;) {
      now += tick;
      while (!in_flight_.empty() && in_flight_.begin()->first <= now) {
        auto [sender, frame] = std::move(in_flight_.extract(in_flight_.begin()).mapped());
        for (auto& [number, host] : hosts_) {
          if (number != sender) receive(number, frame);
        }
      }
      for (auto& [number, host] : hosts_) {
        Output output;
        link(number).tick(now + host.clock_error, output);
        take(number, output);
      }
    }
  }

  void meet(uint32_t initiator, uint32_t responder) {
    link(initiator).connect(ip_of(responder), now);
    run(10 * kMillisecond);
  }

 private:
  Reason step(uint32_t host, const Bytes& bytes, bool sending) {
    // No slack, so that the sanitizers see a read past either end.
    size_t headroom = sending ? Link::kHeadroom : 0;
    Bytes buffer(headroom + bytes.size());
    std::copy(bytes.begin(), bytes.end(), buffer.begin() + headroom);
    Frame frame{buffer.data() + headroom,
                static_cast<uint32_t>(bytes.size()),
                {},
                {},
                now + hosts_.at(host).clock_error};
    Output output;
    sending ? link(host).send(frame, output) : link(host).receive(frame, output);
    if (frame.exit == Exit::onward) (sending ? output.to_wire : output.to_stack).push_back(copy_of(frame));
    take(host, output);
    return frame.reason;
  }

  void take(uint32_t host, const Output& output) {
    for (const Bytes& frame : output.to_stack) hosts_.at(host).delivered.push_back(frame);
    for (const Bytes& frame : output.to_wire) {
      capture.push_back(frame);
      for (int left = copies(frame); left > 0; left--) {
        in_flight_.insert({now + 1 + random() % (jitter + 1), {host, frame}});
      }
    }
  }

  std::map<uint32_t, Host> hosts_;
  std::multimap<uint64_t, std::pair<uint32_t, Bytes>> in_flight_;
};

}  // namespace passgate::cll
