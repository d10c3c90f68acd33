// A router's packets: IP with its options and tunnels, the shim, replay suppression, repair, FPAC, link
// control and captures. The ASes are those of tests/vectors/world.py:
//
//     1 - 2 (legacy) - 3 - 4 - 5
//                          `-- 6 (legacy)
#include "core/fpac/steps.hh"
#include "core/fpac/usual.hh"
#include "core/net/capture.hh"
#include "core/net/link_control.hh"
#include "core/passport/repair.hh"
#include "core/passport/short_cut.hh"
#include "core/passport/source_check.hh"
#include "core/passport/stamper.hh"
#include "core/passport/strip.hh"
#include "core/passport/table_update.hh"
#include "core/passport/verifier.hh"
#include "fuzz/native/frames.hh"

namespace passgate::fuzz::router {
namespace {

using namespace passport;

enum Kind : uint8_t {
  kFromHost,
  kAtTransit,
  kAtLast,
  kAtDestination,
  kLeaving,
  kOnLink,
  kCoded,
  kReserve,
  kKinds
};

constexpr Asn kUpgraded[] = {1, 3, 4, 5};
constexpr Asn kManyFirst = 100, kManyLast = 133;        // more than a shim has slots for
constexpr uint64_t kExchangeMember = 0x0200'0000'0099;  // whose frames count as those of AS 4

std::string network(unsigned number, bool v6, unsigned subnet = 0, const char* rest = "") {
  std::string name = std::to_string(number), part = std::to_string(subnet);
  return (v6 ? "2001:db8:" + name + ":" + part + "::" : "10." + name + "." + part + ".") + rest;
}
Address endpoint(Asn as, bool v6) { return Address::parse(network(as, v6, 0, "1")); }
PrefixSet subnets(Asn as, unsigned subnet) {
  PrefixSet set;
  for (bool v6 : {false, true}) set.add(Prefix::parse(network(as, v6, subnet, v6 ? "/64" : "0/24")));
  return set;
}

std::string route_lines(Asn own) {
  auto path = [&](Asn to) {
    std::string text;
    for (Asn hop = own; hop != to;) text.append(" ").append(std::to_string(hop < to ? ++hop : --hop));
    return text;
  };
  std::map<unsigned, std::string> paths{{6, path(4) + " 6"}, {26, path(4) + " {5,6}"}, {28, " local shared"}};
  for (Asn as = 1; as <= 5; as++) paths[as] = as == own ? " local" : path(as);
  for (unsigned number : {20, 21, 25, 36}) paths[number] = paths[5];
  paths[27] = paths[own == 1 ? 5 : 1] + " shared";
  if (own == 1) {
    paths[20] = " 5";
    paths[21] = " 3 5";
    paths[25] = " 3 {2,6} 4 5";
    paths[34] = " 4 3 6";  // by another neighbour than the tunnel's end
    paths[36] = "";
    for (Asn as = kManyFirst; as <= kManyLast; as++) paths[36].append(" ").append(std::to_string(as));
    paths[36] += " 5";
  }
  std::string lines;
  for (const auto& [number, text] : paths) {
    for (bool v6 : {false, true})
      lines.append("route ").append(network(number, v6, 0, v6 ? "/48" : "0/16")).append(text).append("\n");
  }
  return lines;
}

Peer peer_of(Asn own, Asn as) {
  Peer peer(as);
  peer.confirmed = as != 3;
  for (bool v6 : {false, true}) peer.endpoints[v6] = endpoint(as, v6);
  peer.keys[stamp_place(0)] = Block{static_cast<uint8_t>(own), static_cast<uint8_t>(as)};
  for (unsigned parity : {0, 1})
    peer.keys[verify_place(parity, 0)] = Block{static_cast<uint8_t>(as), static_cast<uint8_t>(own)};
  return peer;
}

// Its tables take too long to make for each input. `restart` forgets all that packets have left.
struct Border {
  explicit Border(Asn as)
      : state(settings_of(as)),
        port{as - 1, {{kExchangeMember, 4}}, false, subnets(as, 200), subnets(as, 201)},
        verifier(state, port) {
    TableUpdate update(state);
    update.stage_routes(route_lines(as));
    update.commit();
    state.tables.write([&](Tables& tables, const Tables*) {
      for (Asn other : kUpgraded) {
        if (other != as) tables.keys.set(peer_of(as, other));
      }
      for (Asn other = kManyFirst; as == 1 && other <= kManyLast; other++)
        tables.keys.set(peer_of(as, other));
      tables.link_all();
    });
  }

  static Settings settings_of(Asn as) {
    Settings settings;
    settings.as = as;
    settings.local = {endpoint(as, false), endpoint(as, true)};
    settings.links = subnets(as, 200);
    settings.customers = {6};
    return settings;
  }

  void restart(Choices choices) {
    Settings& settings = state.settings;
    settings.sequence = choices.flag();
    settings.full_payload = choices.flag();
    settings.demote_fragments = choices.flag();
    auto mode = static_cast<Mode>(choices.number(2) ^ static_cast<unsigned>(Mode::enforce));
    state.enforcement.chosen = std::min(mode, Mode::enforce);
    state.enforcement.lease = mode == Mode::lapsed ? Lease::lapsed : Lease::none;
    state.numbering[0] = {};
    state.numbering[0].start(settings, 0);
    for (Asn as : kUpgraded) state.peer_counts[0].clear(state.tables.live().keys.find(as));

    state.replay = nullptr;
    if (!settings.sequence) return;
    replay::Settings small;
    small.blocks = 8;
    windows.fill({});
    state.replay = &suppressor.emplace(small, Block{}, windows.data(), windows.size());
  }

  // Writes the MAC that this router will expect, whatever the shim's shape.
  void seal(Bytes& bytes) {
    View view(state);
    Frame frame = frame_in(bytes);
    Check check{};
    inspect(view, port, frame, check);
    if (check.shape != Shape::has_mac) return;
    PeerId peer = view.keys.find(view.routes.lookup(check.ip.source()).origin);
    if (peer == kNoPeer) return;
    check.key = &view.keys.verify_keys(peer, check.parity)[check.its_parity()];
    cmac->run(check);
    check.field.write(check.tag, check.parity);
  }

  void compare_short_cut(Bytes& bytes) {
    auto findings = [](const Check& it) {
      return std::tuple{Bytes(it.message, it.message + it.blocks * kBlockSize),
                        std::tuple{it.tail_length, it.ip.header, it.ip.length, it.ip.header_length, it.ip.v6},
                        std::tuple{it.shape, it.at_destination, it.previous, it.flags, it.parity},
                        std::tuple{it.field.bytes, it.field.size}};
    };
    View view(state);
    Frame frame = frame_in(bytes);
    Check quick{}, full{};
    if (!inspect_usual(view, port, frame, quick)) return;
    inspect(view, port, frame, full);
    require(findings(quick) == findings(full), "the verifier's short cut agrees with the rules");
  }

  std::vector<Outcome> verify(Frames frames, uint64_t time) {
    for (Bytes& bytes : frames) compare_short_cut(bytes);
    auto outcomes =
        play(frames, time, 0, [&](Frame* batch, size_t count, auto&) { verifier.verify(batch, count); });
    require_drops_unchanged(frames, outcomes);
    return outcomes;
  }

  Outcome strip(const Bytes& bytes, Strip which = Strip::all) {
    return play_one(bytes, 0, 0, [&](Frame& frame) { class_and_strip(View(state), which, frame); });
  }

  State state;
  ExternalPort port;
  Verifier verifier;
  std::unique_ptr<Cmac> cmac = Cmac::make(AesKernel::fastest);
  std::array<replay::Window, 2 * replay::Windows::kSlotsPerSource> windows{};
  std::optional<replay::Suppressor> suppressor;
};

// IPv4 has two right checksums for some headers.
Bytes with_usual_checksum(Bytes bytes) {
  IpPacket ip{};
  if (parse_frame(frame_in(bytes), ip) == Reason::sound) ip.update_checksum();
  return bytes;
}

template <bool kV6>
void compare_fpac_short_cut(Bytes& bytes) {
  Frame frame = frame_in(bytes);
  fpac::Usual<kV6> usual(frame);
  uint32_t length = usual.host_length(kDefaultProtocol);
  if (!length) return;
  IpPacket ip{};
  Reason reason = parse_frame(frame, ip);
  require(reason == Reason::sound || reason == Reason::unroutable,
          "FPAC's short cut takes only sound packets");
  fpac::Code code = fpac::find_code(ip);
  require(code.bytes == usual.code().bytes && code.size == usual.code().size &&
              fpac::HostPacket(ip, kDefaultProtocol).length(ip, code) == length,
          "FPAC's short cut agrees with the rules");
}

class Internet {
 public:
  void run(const Pieces& input) {
    Choices choices(input);
    bool narrow = choices.flag();
    mtu_ = narrow ? 576 : 1500;
    stamper_ = narrow ? &narrow_ : &wide_;
    for (Border* border : {&source_, &path_[0], &path_[1], &path_[2]}) border->restart(choices);
    reservations_.emplace(kDefaultProtocol);
    for (Step& step : read_steps(input, 1'700'000'000 * kSecond)) take(step);
  }

 private:
  void take(Step& step) {
    now_ = step.time;
    unsigned kind = step.kind % kKinds;
    if (kind == kFromHost) return send(step.frames);
    if (kind == kCoded) {
      classify(step.frames);
    } else if (kind <= kAtDestination) {
      Border& border = path_[kind - kAtTransit];
      for (Bytes& bytes : step.frames) {
        if (step.seal) border.seal(bytes);
      }
      for (const Outcome& outcome : border.verify(step.frames, now_)) {
        if (outcome.forwarded()) leave(border, outcome.frame);
      }
    }
    for (const Bytes& bytes : step.frames) {
      if (kind == kLeaving) leave(step.seal ? path_[2] : source_, bytes);
      if (kind == kOnLink) sort(bytes, step.seal);
      if (kind == kReserve) reserve(text_of(bytes));
    }
  }

  void send(const Frames& frames) {
    for (const Bytes& bytes : frames)
      play_one(bytes, now_, 0, [&](Frame& frame) { check_source(View(source_.state), frame); });
    Frames coded = add_codes(frames);
    auto outcomes = play(coded, now_, kMaxOverhead, [&](Frame* batch, size_t count, auto& made) {
      stamper_->stamp(batch, count, made);
    });
    require_drops_unchanged(coded, outcomes);
    for (size_t i = 0; i < coded.size(); i++) {
      const Outcome& outcome = outcomes[i];
      if (verdict_of(outcome.reason) != Verdict::stamped) continue;
      for (Bytes& stamped : outcome.sent()) {
        IpPacket ip{};
        require(parse_frame(frame_in(stamped), ip) == Reason::sound && ip.length <= mtu_,
                "a stamped packet is sound and fits the MTU");
        if (coded[i] != frames[i]) classify({stamped});
        if (ip.destination().masked(ip.v6 ? 48 : 16) != endpoint(5, ip.v6).masked(ip.v6 ? 48 : 16)) continue;
        std::optional<Bytes> delivered = carry(stamped);
        require(!delivered || outcome.reason == Reason::split || delivered == with_usual_checksum(coded[i]),
                "stamping and stripping give the packet back");
      }
    }
  }

  // From AS 1 to AS 5. Nothing unless every AS has verified it.
  std::optional<Bytes> carry(Bytes bytes) {
    bool from_exchange = ethernet_number(&bytes[kEthernetAddressSize]) == kExchangeMember;
    for (Border& border : path_) {
      Outcome outcome = std::move(border.verify({bytes}, now_)[0]);
      require(from_exchange || (outcome.reason != Reason::bad_transit_mac &&
                                outcome.reason != Reason::bad_destination_mac),
              "the stamper's MACs are right");
      require(outcome.reason != Reason::bad_shim && outcome.reason != Reason::transit_bad_shim,
              "the stamper's shim is well formed");
      if (verdict_of(outcome.reason) != Verdict::verified) return std::nullopt;
      bytes = std::move(outcome.frame);
    }
    return path_[2].strip(bytes).frame;
  }

  Frames add_codes(const Frames& frames) {
    fpac::Port port{mtu_, source_.state.settings.local};
    auto outcomes = play(frames, now_, fpac::kMaxOverhead, [&](Frame* batch, size_t count, auto& made) {
      fpac::stamp(*reservations_, port, batch, count, made);
    });
    require_drops_unchanged(frames, outcomes);
    Frames coded;
    for (size_t i = 0; i < frames.size(); i++) {
      coded.push_back(outcomes[i].frame);
      if (outcomes[i].reason != Reason::fpac_stamped) continue;
      classify({coded[i]});
      Outcome stripped = remove_code(coded[i]);
      require(stripped.reason == Reason::mtu_lowered || stripped.frame == with_usual_checksum(frames[i]),
              "adding and removing a code give the packet back");
    }
    return coded;
  }

  void classify(Frames frames) {
    for (Bytes& bytes : frames) {
      compare_fpac_short_cut<false>(bytes);
      compare_fpac_short_cut<true>(bytes);
    }
    auto outcomes = play(frames, now_, 0, [&](Frame* batch, size_t count, auto&) {
      fpac::classify(*reservations_, batch, count);
    });
    for (size_t i = 0; i < frames.size(); i++)
      require(outcomes[i].frame == frames[i], "classifying changes no packet");
  }

  static Outcome remove_code(const Bytes& bytes) {
    return play_one(bytes, 0, 0, [](Frame& frame) { frame.conclude(fpac::strip(kDefaultProtocol, frame)); });
  }

  // The way out of a host port.
  void leave(Border& border, Bytes bytes) const {
    IpPacket ip{};
    bool sound = parse_frame(frame_in(bytes), ip) == Reason::sound;
    border.strip(bytes, Strip::local);
    bytes = play_one(bytes, now_, 0, [&](Frame& frame) {
              frame.conclude(repair(View(border.state), mtu_, frame));
            }).frame;
    bytes = border.strip(bytes).frame;
    if (!sound) return void(remove_code(bytes));
    require(parse_frame(frame_in(bytes), ip) == Reason::sound, "a sound packet is stripped to a sound one");
    uint8_t protocol = ip.protocol();
    bytes = remove_code(bytes).frame;
    require(parse_frame(frame_in(bytes), ip) == Reason::sound && ip.protocol() == protocol,
            "removing a code leaves a sound packet of the same protocol");
  }

  void sort(const Bytes& bytes, bool inbound) {
    link_.inbound = inbound;
    play_one(bytes, now_, 0, [&](Frame& frame) { sort_link_control(link_, frame); });
    play_one(bytes, now_, 0, [](Frame& frame) { check_captured(frame); });
  }

  void reserve(const std::string& lines) {
    try {
      reservations_->stage(lines);
      reservations_->commit();
    } catch (const InputError&) {
      note_reached("refused");
    }
  }

  Border source_{1};
  Border path_[3] = {Border(3), Border(4), Border(5)};
  Stamper wide_{source_.state, 1500, true}, narrow_{source_.state, 576, true};
  Link link_{true,
             true,
             {InterfaceAddress::parse("10.1.200.1/24"), InterfaceAddress::parse("2001:db8:1:200::1/64")}};

  // For the input in hand.
  Stamper* stamper_ = nullptr;
  std::optional<fpac::Table> reservations_;
  uint32_t mtu_ = 0;
  uint64_t now_ = 0;
};

const bool added = add_target("router", [](const Pieces& input) {
  static Internet internet;
  internet.run(input);
});

}  // namespace
}  // namespace passgate::fuzz::router
