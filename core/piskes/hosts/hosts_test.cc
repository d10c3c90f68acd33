// What of the elements for hosts needs a sanitizer, or each AES kernel. tests/piskes/hosts/ holds them
// against their model.
#include <gtest/gtest.h>

#include <random>

#include "core/passport/table_update.hh"
#include "core/piskes/hosts/errors.hh"
#include "core/piskes/hosts/middlebox.hh"
#include "core/testing.hh"

namespace passgate::piskes {
namespace {

constexpr Asn kOurs = 64500, kTheirs = 64501;
constexpr uint64_t kNow = 1'800'000'000;

Address host(bool v6, int number) {
  return Address::parse((v6 ? "2001:db8::" : "10.0.0.") + std::to_string(number));
}

// Our AS, which owns every host, with one key from another.
struct HostSite {
  explicit HostSite(AesKernel kernel) : routing(settings()), state(routing, kernel) {
    passport::TableUpdate routes(routing);
    routes.stage_routes("route 10.0.0.0/8 local\nroute 2001:db8::/32 local");
    routes.commit();
    state.keys.write([](KeyStore& keys, const KeyStore*) {
      for (Protocol protocol : {kHosts, kScmp}) {
        for (Epoch epoch : {Epoch{kNow - 1000, kNow}, Epoch{kNow, kNow + 1000}}) {
          keys.set(protocol, epoch, derive_secret_value("ours", protocol, epoch));
          keys.set({kTheirs, kOurs, protocol}, epoch,
                   derive_as_as(derive_secret_value("theirs", protocol, epoch), kOurs));
        }
      }
    });
  }

  static passport::Settings settings() {
    passport::Settings settings;
    settings.as = kOurs;
    return settings;
  }

  passport::State routing;
  State state;
};

TEST(HostView, DerivesTheHierarchysKeysWithEveryKernel) {
  for (AesKernel kernel : {AesKernel::vaes, AesKernel::aesni, AesKernel::openssl}) {
    HostSite site(kernel);
    HostView view(site.state, 0);
    for (const Address& one : {host(false, 1), host(true, 1), Address::parse("::ffff:10.0.0.1")}) {
      Address other = host(one.v6, 2);
      for (auto [issuer, subject] : {std::pair{kOurs, kTheirs}, {kTheirs, kOurs}}) {
        auto hosts = view.keys.first_level(issuer, subject, kHosts, kNow);
        auto errors = view.keys.first_level(issuer, subject, kScmp, kNow);
        auto host_key = view.host_key({issuer, one}, {subject, other}, kNow);
        auto error_key = view.error_key(issuer, {subject, one}, kNow);
        if (!hosts || !errors || !host_key || !error_key) FAIL() << "a key is missing";
        EXPECT_EQ(host_key->bytes, derive_host_host(derive_host_as(*hosts, one), other).bytes);
        EXPECT_EQ(error_key->bytes, derive_as_host(*errors, one).bytes);
      }
      EXPECT_FALSE(view.host_key({kTheirs + 1, one}, {kOurs, other}, kNow));
      EXPECT_FALSE(view.host_key({kOurs, one}, {kTheirs, other}, kNow + 2000));
    }
  }
}

// Makes frames whose lengths and checksums are mostly right, so that they reach the late rules.
class Mangler {
 public:
  Bytes frame(bool v6, int from, int to, uint8_t protocol, const Bytes& message) {
    Bytes bytes(kEthernetHeaderSize + fixed_header_size(v6));
    bytes.insert(bytes.end(), message.begin(), message.end());
    store16(&bytes[2 * kEthernetAddressSize], v6 ? ether_type::kIpv6 : ether_type::kIpv4);
    write_ip_header(&bytes[kEthernetHeaderSize], bytes.size() - kEthernetHeaderSize, protocol, 64,
                    host(v6, from), host(v6, to));
    return mangled(bytes);
  }

  Bytes error(bool v6, int from, int to, const Bytes& about) {
    Bytes message = v6 ? Bytes{2, 0, 0, 0, 0, 0, 5, 120} : Bytes{3, 4, 0, 0, 0, 0, 5, 120};
    if (below(2)) message = {uint8_t(v6 ? 3 : 11), 0, 0, 0, 0, 0, 0, 0};
    message.insert(message.end(), about.begin() + kEthernetHeaderSize, about.end());
    return frame(v6, from, to, v6 ? protocol::kIcmpv6 : protocol::kIcmp, message);
  }

  Bytes mangled(Bytes bytes) {
    constexpr uint8_t kTelling[] = {0, 1, 2, 3, 6, 8, 17, 32, 43, 44, 51, 58, 60, 0x45, 0x4F, 128, 253, 255};
    bool v6 = load16(&bytes[2 * kEthernetAddressSize]) == ether_type::kIpv6;
    size_t headers = kEthernetHeaderSize + fixed_header_size(v6);
    while (below(3) == 0) {
      size_t at = kEthernetHeaderSize + below(std::min<size_t>(bytes.size() - kEthernetHeaderSize, 140));
      bytes[at] = kTelling[below(std::size(kTelling))];
    }
    if (below(5) == 0) bytes.resize(headers + below(bytes.size() - headers + 1));
    IpPacket ip{&bytes[kEthernetHeaderSize], 0, 0, v6};
    ip.set_length(bytes.size() - kEthernetHeaderSize);
    if (parse_ip_header(ip.header, ip.length, v6, ip) != Reason::sound) return bytes;
    ip.update_checksum();
    Transport message = Transport::of(ip);
    if (message.protocol == protocol::kUdp && message.length >= udp::kSize)
      store16(message.data + 4, message.length);
    if (message.well_formed()) message.update_checksum(ip);
    return bytes;
  }

  size_t below(size_t limit) { return random_() % limit; }

 private:
  std::mt19937 random_{1};
};

TEST(HostElements, StayWithinMangledFramesAndLeaveDroppedOnesAlone) {
  HostSite site(AesKernel::vaes);
  HostView view(site.state, 0);
  Middlebox box;
  for (const char* prefix : {"10.0.0.0/8", "2001:db8::/32"}) box.hosts.add(Prefix::parse(prefix));
  box.peers = box.hosts;
  box.mtu = 1280;
  Freshness seen({5 * kSecond, 10'000}, 1);
  HostStamper stamper(box, 0, true);
  HostVerifier verifier(box, seen);
  ErrorSigner signer({host(false, 3), host(true, 3)}, 253, 0);
  ErrorChecker checker({}, {}, 253, seen);

  // The buffer ends with the frame, so that a sanitizer sees any access past it.
  std::set<Reason> reached;
  auto play = [&](const Bytes& bytes, size_t headroom, auto step) {
    Bytes buffer(headroom + bytes.size());
    std::copy(bytes.begin(), bytes.end(), buffer.data() + headroom);
    Frame frame{buffer.data() + headroom, static_cast<uint32_t>(bytes.size()), {}, {}, kNow * kSecond};
    std::vector<NewFrame> made;
    step(frame, made);
    reached.insert(frame.reason);
    std::vector<Bytes> out(made.size());
    for (size_t i = 0; i < made.size(); i++) out[i] = made[i].bytes;
    if (frame.exit != Exit::replaced) out.emplace_back(frame.data, frame.data + frame.length);
    EXPECT_TRUE(frame.exit != Exit::dropped || out.back() == bytes) << name_of(frame.reason);
    return out;
  };
  auto stamp = [&](Frame& frame, auto& made) { stamper.run(view, frame, 0, made); };
  auto verify = [&](Frame& frame, auto& made) { verifier.run(view, frame, 0, made); };
  auto sign = [&](Frame& frame, auto& made) { signer.run(view, frame, 0, made); };
  auto check = [&](Frame& frame, auto&) { checker.run(view, frame); };

  Mangler make;
  for (int round = 0; round < 5000; round++) {
    bool v6 = round % 2;
    Bytes message(make.below(8) ? make.below(100) : 1200 + make.below(60), 0xF2);  // in TCP, a SYN
    Bytes sent = make.frame(v6, 1, 2, make.below(2) ? protocol::kUdp : protocol::kTcp, message);
    if (make.below(3) == 0) sent = make.error(v6, 1, 2, sent);
    for (const Bytes& carrier : play(sent, Authenticator::kOverhead, stamp)) {
      play(make.mangled(carrier), 0, verify);
      for (const Bytes& error : play(make.error(v6, 3, 1, carrier), 0, sign)) {
        play(make.mangled(error), 0, check);
        play(make.mangled(error), 0, verify);
      }
    }
  }
  for (Reason reason : {Reason::host_verified, Reason::host_bad_mac, Reason::host_bad_format,
                        Reason::host_fragment_held, Reason::host_bad_fragment, Reason::host_quote_repaired,
                        Reason::too_big, Reason::icmp_verified, Reason::icmp_forged}) {
    EXPECT_TRUE(reached.count(reason)) << name_of(reason);
  }
}

}  // namespace
}  // namespace passgate::piskes
