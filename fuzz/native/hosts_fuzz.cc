// PISKES for hosts: the middlebox's carriers, fragments and quotes, and routers' signed ICMP errors. The ASes
// and their keys are those of tests/piskes/hosts/world.py.
#include "core/passport/shim.hh"
#include "core/passport/table_update.hh"
#include "core/piskes/hosts/errors.hh"
#include "core/piskes/hosts/middlebox.hh"
#include "fuzz/native/frames.hh"

namespace passgate::fuzz::hosts {
namespace {

using namespace piskes;

enum Kind : uint8_t { kLeaving, kArriving, kOwnError, kArrivingError, kKinds };

constexpr uint32_t kStart = 1'700'000'000, kEpoch = 3600;
constexpr Asn kPrivate = 8;  // the network behind a NAT

Address address(Asn network, bool v6, int host) {
  std::string name = std::to_string(network);
  return Address::parse((v6 ? "2001:db8:" + name + "::" : "10." + name + ".0.") + std::to_string(host));
}
Prefix prefix(Asn network, bool v6) { return {address(network, v6, 0), static_cast<uint8_t>(v6 ? 48 : 16)}; }

// An AS that has the keys of ASes 1 and 2. Its tables outlast the inputs.
struct Site {
  explicit Site(Asn as) : routing(settings_of(as)), state(routing) {
    passport::TableUpdate routes(routing);
    for (Asn other = 1; other <= 4; other++) {
      std::string path = other == as ? "local" : std::to_string(other);
      for (bool v6 : {false, true})
        routes.stage_routes("route " + prefix(other, v6).to_string() + " " + path);
    }
    routes.commit();
    state.keys.write([&](KeyStore& keys, const KeyStore*) {
      for (uint32_t index = kStart / kEpoch - 1; index <= kStart / kEpoch + 1; index++) {
        Epoch epoch{index * kEpoch, (index + 1) * kEpoch};
        for (Protocol protocol : {kHosts, kScmp}) {
          auto secret = [&](Asn of) {
            return derive_secret_value("AS " + std::to_string(of), protocol, epoch);
          };
          keys.set(protocol, epoch, secret(as));
          keys.set({3 - as, as, protocol}, epoch, derive_as_as(secret(3 - as), as));
        }
      }
    });
  }

  static passport::Settings settings_of(Asn as) {
    passport::Settings settings;
    settings.as = as;
    return settings;
  }

  passport::State routing;
  State state;
};

// An AS's elements, new for each input.
class Elements {
 public:
  Elements(Site& site, uint32_t mtu, bool behind_nat)
      : view_(site.state, 0),
        box_(box_of(view_.as, mtu, behind_nat)),
        local_{address(view_.as, false, 1), address(view_.as, true, 1)} {}

  std::vector<Outcome> stamp(const Frames& frames, uint64_t time) {
    return each(frames, time, Authenticator::kOverhead, [&](auto&&... it) { stamper_.run(view_, it...); });
  }
  std::vector<Outcome> verify(const Frames& frames, uint64_t time) {
    return each(frames, time, 0, [&](auto&&... it) { verifier_.run(view_, it...); });
  }
  std::vector<Outcome> sign(const Frames& frames, uint64_t time) {
    each(frames, time, 0, [&](Frame& frame, auto&&...) { screen(local_, frame); });
    return each(frames, time, 0, [&](auto&&... it) { signer_.run(view_, it...); });
  }
  std::vector<Outcome> check(const Frames& frames, uint64_t time) {
    return each(frames, time, 0, [&](Frame& frame, auto&&...) { checker_.run(view_, frame); });
  }

  // Writes the MAC that this AS will expect of a carrier, whatever that holds.
  void seal(Bytes& bytes) {
    static const std::unique_ptr<Cmac> cmac = Cmac::make(AesKernel::fastest);
    IpPacket ip{};
    if (parse_frame(frame_in(bytes), ip) != Reason::sound) return;
    Transport carrier = Transport::of(ip);
    if (!Authenticator::is_in(carrier) || !carrier.well_formed()) return;
    Authenticator claim = Authenticator::of(carrier);
    End issuer{view_.as, first_of_family(box_.public_addresses, ip.v6).value_or(ip.destination())};
    End subject{claim.as(), ip.source()};
    if (claim.flags() & Authenticator::kOwn) std::swap(issuer, subject);
    std::optional<HostHostKey> key = view_.host_key(issuer, subject, claim.milliseconds() / 1000);
    if (!key) return;
    store_raw(claim.bytes + Authenticator::kMac,
              mac_of(*cmac, key->bytes, claim.bytes + Authenticator::kFlags, ip.end()));
    carrier.update_checksum(ip);
  }

 private:
  static Middlebox box_of(Asn as, uint32_t mtu, bool behind_nat) {
    Middlebox box;
    box.mtu = mtu;
    for (bool v6 : {false, true}) {
      box.hosts.add(prefix(behind_nat ? kPrivate : as, v6));
      for (Asn peer : {3 - as, 3U, 9U}) box.peers.add(prefix(peer, v6));
      box.exceptions.add({address(as, v6, 1), static_cast<uint8_t>(v6 ? 128 : 32)});
      if (behind_nat) box.public_addresses.push_back(address(as, v6, 9));
    }
    return box;
  }

  template <typename Work>
  static std::vector<Outcome> each(const Frames& frames, uint64_t time, size_t headroom, Work work) {
    auto outcomes = play(frames, time, headroom, [&](Frame* batch, size_t count, auto& made) {
      for (size_t i = 0; i < count; i++) work(batch[i], i, made);
    });
    require_drops_unchanged(frames, outcomes);
    return outcomes;
  }

  HostView view_;
  Middlebox box_;
  std::vector<Address> local_;
  Freshness seen_{{5 * kSecond, 10}, 1};
  HostStamper stamper_{box_, 0, true};
  HostVerifier verifier_{box_, seen_};
  ErrorSigner signer_{local_, passport::kDefaultProtocol, 0};
  ErrorChecker checker_{box_.peers, box_.public_addresses, passport::kDefaultProtocol, seen_};
};

void require_sound(Frames frames, uint32_t mtu) {
  for (Bytes& bytes : frames) {
    IpPacket ip{};
    require(parse_frame(frame_in(bytes), ip) == Reason::sound && ip.length <= mtu,
            "a packet that an element has made is sound and fits the MTU");
  }
}

// A UDP datagram comes back as it went, but for its checksums and any padding behind it.
void require_same_datagram(Bytes sent, Bytes delivered) {
  IpPacket ip{};
  for (Bytes* bytes : {&sent, &delivered}) {
    parse_frame(frame_in(*bytes), ip);
    if (ip.protocol() != protocol::kUdp || is_piece(ip)) return;
    ip.update_checksum();
    Transport::of(ip).update_checksum(ip);
    bytes->resize(ip.end() - bytes->data());
  }
  require(sent == delivered, "wrapping and unwrapping give the datagram back");
}

void run(const Pieces& input) {
  static Site sites[] = {Site(1), Site(2)};
  Choices choices(input);
  uint32_t mtu = choices.flag() ? 1280 : 1500;
  bool nat = choices.flag();
  Elements ases[] = {{sites[0], mtu, nat}, {sites[1], mtu, false}};

  for (Step& step : read_steps(input, kStart * kSecond)) {
    Elements &here = ases[step.kind / kKinds % 2], &there = ases[1 - step.kind / kKinds % 2];
    unsigned kind = step.kind % kKinds;
    if (kind == kLeaving) {
      std::vector<Outcome> outcomes = here.stamp(step.frames, step.time);
      for (size_t i = 0; i < outcomes.size(); i++) {
        if (verdict_of(outcomes[i].reason) != Verdict::stamped) continue;
        require_sound(outcomes[i].onward(), mtu);
        for (const Outcome& far : there.verify(outcomes[i].onward(), step.time)) {
          if (nat || outcomes[i].exit != Exit::onward) continue;
          require(far.reason != Reason::host_bad_mac, "the stamper's MAC is right");
          require(far.reason != Reason::host_bad_format, "the stamper's carrier is well formed");
          if (far.reason == Reason::host_verified) require_same_datagram(step.frames[i], far.frame);
        }
      }
    } else if (kind == kArriving) {
      for (Bytes& bytes : step.frames) {
        if (step.seal) here.seal(bytes);
      }
      for (const Outcome& outcome : here.verify(step.frames, step.time)) {
        if (outcome.reason == Reason::host_verified || outcome.reason == Reason::host_quote_repaired)
          require_sound(outcome.sent(), kMaxIpLength + ipv6::kHeaderSize);
      }
    } else if (kind == kOwnError) {
      for (const Outcome& outcome : here.sign(step.frames, step.time)) {
        if (outcome.reason != Reason::icmp_signed) continue;
        require_sound(outcome.sent(), min_mtu(true));
        there.check(outcome.sent(), step.time);
      }
    } else {
      here.check(step.frames, step.time);
    }
  }
  for (Site& site : sites) site.state.wanted.take();
}

const bool added = add_target("hosts", run);

}  // namespace
}  // namespace passgate::fuzz::hosts
