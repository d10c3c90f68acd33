#include "core/passport/verifier.hh"

namespace passgate::passport {
namespace {

Reason demote_shim(Shim shim, Reason reason) {
  shim.flags() |= Shim::kDemoted;
  return reason;
}

// These two take a packet with a well-formed shim in tunnel mode.
Address inner_destination(const IpPacket& outer) {
  return IpPacket{Shim{outer.payload()}.end(), 0, 0, outer.v6}.destination();
}

[[gnu::noinline]] void take_inner_destination(const IpPacket& outer) {
  outer.set_destination(inner_destination(outer));
  outer.update_checksum();
}

}  // namespace

// What few honest packets need is kept out of line, and all else is inlined.
//
// Each loop starts the memory reads that the next one needs, for the whole batch at once. The first has the
// longest wait to fill, so it does all that can be done without knowing the source's AS.
[[gnu::flatten]] void Verifier::verify(Frame* frames, size_t count) {
  const View& view = view_.emplace(state_, thread_);

  Check checks[kMaxBatch];
  Address sources[kMaxBatch];
  size_t sound = 0;
  for (Frame* frame = frames; frame < frames + count; frame++) {
    Reason reason = find_ip(*frame, [&](uint8_t* at, size_t size, bool v6) {
      Stamped packet{};
      if (Reason fault = parse_ip(at, size, v6, packet.outer); fault != Reason::sound) return fault;
      view.routes.ids().prefetch(sources[sound] = packet.outer.source());
      Check& check = checks[sound++];
      check.shape = inspect(*frame, packet, check);
      check.frame = frame;
      check.ip = packet.outer;
      return Reason::sound;
    });
    if (reason != Reason::sound) frame->conclude(reason, Exit::aside);
  }
  if (sound == 0) return view_.reset();

  RouteTable::Id ids[kMaxBatch];
  Origin origins[kMaxBatch];
  view.routes.ids().lookup(sources, sound, ids);
  for (size_t i = 0; i < sound; i++) origins[i] = view.tables.origins[ids[i]];
  if (view.assumes_source()) std::fill_n(origins, sound, view.assumed_source());

  for (size_t i = 0; i < sound; i++) {
    if (auto reason = examine(checks[i], ids[i], origins[i])) conclude(checks[i], *reason);
  }
  judge_pending();
  view_.reset();
}

// Finds the MAC that is ours to check, and writes out what it covers. The packet is not changed.
// A store might change the packet for all the compiler knows, so everything is read first.
inline Verifier::Shape Verifier::inspect(const Frame& frame, Stamped& packet, Check& check) const {
  if (!view_->claims_shim(packet.outer)) return Shape::no_shim;
  bool at_destination = view_->routes.ours(packet.outer.destination());
  check.at_destination = at_destination;
  if (!parse_shim(packet)) return Shape::malformed;
  Shim shim = packet.shim();
  if (shim.finished()) return Shape::finished;
  if (!at_destination && shim.has(Shim::kDemoted)) return Shape::demoted_upstream;
  if (!at_destination && shim.index() == shim.slot_count()) return Shape::no_slot;

  MacField field = at_destination ? destination_field(shim) : slot_field(shim, shim.index());
  unsigned parity = field.parity();
  uint8_t flags = shim.flags();
  Asn previous = at_destination ? kNoAs : previous_as(frame);
  MacInput input(packet);
  at_destination ? input.write_for_destination(parity, check)
                 : input.write_for_transit(parity, previous, check);
  check.field = field;
  check.previous = previous;
  check.flags = flags;
  check.place = verify_place((flags & Shim::kParity) != 0, parity);
  return Shape::has_mac;
}

inline std::optional<Reason> Verifier::examine(Check& check, RouteTable::Id source, Origin origin) {
  const IpPacket& ip = check.ip;
  check.peer = origin.sole_peer();
  if (origin.solely_ours()) return judge_own_source(ip);
  if (view_->settings.demote_fragments && ip.is_fragment()) return Reason::fragment;
  if (check.shape == Shape::no_shim) return judge_unstamped(check, source);
  if (check.shape != Shape::has_mac || check.peer == kNoPeer) return judge_unchecked(check);

  check.key = &view_->keys.key(check.peer, check.place);
  __builtin_prefetch(check.key);
  __builtin_prefetch(&counts_.at(PeerCounts::verified, check.peer), 1);
  pending_[pending_count_++] = &check;
  return std::nullopt;
}

[[gnu::noinline]] Reason Verifier::judge_own_source(const IpPacket& ip) const {
  bool on_link = port_.link.contains(ip.source());
  bool allowed = on_link || port_.customer.contains(ip.source());
  if (!allowed && view_->mode == Mode::enforce) return Reason::own_source;
  if (view_->claims_shim(ip)) return Reason::host_shim;
  if (!allowed) return Reason::own_source;
  return on_link ? Reason::link_source : Reason::customer_source;
}

[[gnu::noinline]] Reason Verifier::judge_unstamped(const Check& check, RouteTable::Id source) {
  if (check.peer == kNoPeer) {
    if (view_->assumes_source()) return Reason::legacy_source;
    if (source == RouteTable::kNoRoute) return Reason::no_origin;
    return view_->tables.origins[source].is_sole() ? Reason::legacy_source : Reason::shared_origin;
  }
  Origin destination = view_->tables.origins[view_->routes.ids().lookup(check.ip.destination())];
  if (!destination.ours() && destination.peer() == kNoPeer) return Reason::unstamped_to_legacy;

  if (!state_.confirmed(view_->keys, check.peer)) {
    // A MAC earlier in the batch may confirm the peer, and verdicts must not depend on how batches are cut.
    judge_pending();
    if (!state_.confirmed(view_->keys, check.peer)) return Reason::unconfirmed;
  }
  counts_.at(PeerCounts::unstamped, check.peer).add();
  return Reason::unstamped;
}

// A packet that claims a shim, and has no MAC for us or no upgraded source.
[[gnu::noinline]] Reason Verifier::judge_unchecked(const Check& check) const {
  if (check.shape == Shape::malformed)
    return check.at_destination ? Reason::bad_shim : Reason::transit_bad_shim;
  if (check.shape == Shape::finished) return Reason::forged_mark;
  if (check.shape == Shape::demoted_upstream) return Reason::demoted_upstream;
  Shim shim = check.shim();
  if (!check.at_destination)
    return demote_shim(shim, check.peer == kNoPeer ? Reason::transit_no_key : Reason::no_slot);
  if (!policy_allows(check)) return Reason::tunnel_policy;
  consume_mac(check);
  return demote_shim(shim, Reason::no_key);
}

[[gnu::noinline, gnu::flatten]] void Verifier::judge_pending() {
  if (pending_count_ == 0) return;
  cmac_->run(pending_, pending_count_);

  const Check* sequenced[kMaxBatch];
  replay::Packet packets[kMaxBatch];
  size_t count = 0;
  for (size_t i = 0, end = std::exchange(pending_count_, 0); i < end; i++) {
    const Check& check = static_cast<const Check&>(*pending_[i]);
    // Parities that name no key are a wrong MAC. As "no key" they would be a way past the drop.
    if (!view_->keys.has_key(check.peer, check.place) || !check.field.matches(check.tag)) {
      conclude(check, fail_mac(check));
      continue;
    }
    counts_.at(PeerCounts::verified, check.peer).add();
    if (check.at_destination && !policy_allows(check)) {
      conclude(check, Reason::tunnel_policy);
    } else if (state_.replay && (check.flags & Shim::kSequence)) {
      sequenced[count] = &check;
      packets[count++] = identify(check);
    } else {
      conclude(check, accept(check));
    }
  }
  if (count == 0) return;

  replay::Outcome outcomes[kMaxBatch];
  state_.replay->check(packets, count, outcomes, thread_);
  for (size_t i = 0; i < count; i++) conclude(*sequenced[i], judge_replay(*sequenced[i], outcomes[i]));
}

[[gnu::noinline]] Reason Verifier::fail_mac(const Check& check) {
  counts_.at(PeerCounts::bad_mac, check.peer).add();
  if (check.at_destination) return Reason::bad_destination_mac;
  consume_mac(check);
  return demote_shim(check.shim(), Reason::bad_transit_mac);
}

inline replay::Packet Verifier::identify(const Check& check) const {
  Shim shim = check.shim();
  return {{view_->keys.as(check.peer), shim.stamper() << 2 | check.place, check.key_fingerprint()},
          shim.sequence(),
          shim.nonce(),
          check.previous,
          shim.has(Shim::kDemoted),
          check.frame->time};
}

inline Reason Verifier::judge_replay(const Check& check, replay::Outcome outcome) {
  if (outcome == replay::Outcome::fresh) return accept(check);
  if (outcome == replay::Outcome::table_full) {
    consume_mac(check);
    return demote_shim(check.shim(), Reason::replay_table_full);
  }
  counts_.at(PeerCounts::replayed, check.peer).add();
  return outcome == replay::Outcome::stale ? Reason::replay_stale : Reason::replay_duplicate;
}

inline Reason Verifier::accept(const Check& check) {
  consume_mac(check);
  if (!check.at_destination) return Reason::transit_ok;
  return check.flags & Shim::kDemoted ? Reason::demoted_delivered : Reason::destination_ok;
}

// Erases the MAC, and moves on to the next slot or finishes the shim.
inline void Verifier::consume_mac(const Check& check) {
  Shim shim = check.shim();
  if (!check.at_destination) {
    shim.index()++;
  } else {
    shim.index() = Shim::kFinished;
    if (check.flags & Shim::kTunnel) take_inner_destination(check.ip);
  }
  check.field.erase();
}

inline void Verifier::conclude(const Check& check, Reason reason) const {
  if (verdict_of(reason) == Verdict::verified) return check.frame->conclude(reason);
  conclude_unverified(check, reason);
}

[[gnu::noinline]] void Verifier::conclude_unverified(const Check& check, Reason reason) const {
  bool spared = spares(view_->mode, reason);
  if (!spared && verdict_of(reason) != Verdict::demoted) return check.frame->conclude(reason, Exit::aside);
  if (spared && check.shape == Shape::has_mac) {
    consume_mac(check);
    demote_shim(check.shim(), reason);
  }
  demote(*check.frame, check.ip, reason, Exit::aside, view_->mode, view_->settings.demoted_dscp);
}

inline Asn Verifier::previous_as(const Frame& frame) const {
  if (port_.exchange.empty()) return port_.neighbor;
  auto member = port_.exchange.find(ethernet_number(frame.data + kEthernetAddressSize));
  return member == port_.exchange.end() ? port_.neighbor : member->second;
}

// We carry a packet that comes from a customer or goes to one: what we would have announced a route for.
inline bool Verifier::policy_allows(const Check& check) const {
  if (!(check.flags & Shim::kTunnel) || port_.faces_customer) return true;
  const Route& route = view_->routes.lookup(inner_destination(check.ip));
  return view_->ours(route) || view_->is_customer(route.first_hop());
}

}  // namespace passgate::passport
