#include "core/passport/verifier.hh"

#include "core/hot_path.hh"
#include "core/passport/short_cut.hh"
#include "core/passport/source_search.hh"
#include "core/prefetch.hh"

namespace passgate::passport {
namespace {

// Two searches take turns, so each has twice this many frames to cover a read from memory.
constexpr size_t kFramesPerStep = 4;
constexpr size_t kHalf = SourceSearch::kMostFrames;
static_assert(kMaxBatch == 2 * kHalf);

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

void Verifier::verify(Frame* frames, size_t count) {
  view_.emplace(state_, thread_);
  run_hot([&] { verify_batch(frames, count); });
  judge_pending();
  view_.reset();
}

void Verifier::verify_batch(Frame* frames, size_t count) {
  const View& view = *view_;
  size_t half = std::min(count, kHalf);
  SourceSearch searches[] = {{view, counts_, frames, half}, {view, counts_, frames + half, count - half}};
  for (size_t first = 0, turn = 0; first < count; first += kFramesPerStep, turn++) {
    for (size_t i = first; i < std::min(first + kFramesPerStep, count); i++) {
      if (!inspect_usual(view, port_, frames[i], checks_[i])) inspect(view, port_, frames[i], checks_[i]);
    }
    searches[turn % 2].step();
  }
  for (bool ended = false; !ended;) {
    ended = searches[0].step();
    if (count > kHalf) ended &= searches[1].step();
  }
  queue_macs(searches[0], checks_, half);
  queue_macs(searches[1], checks_ + half, count - half);
}

void Verifier::queue_macs(const SourceSearch& search, Check* checks, size_t count) {
  const KeyTable& keys = view_->keys;
  for (size_t i = 0; i < count; i++) {
    Check& check = checks[i];
    PeerId peer = check.peer = search.origin(i).sole_peer();
    if (check.shape == Shape::has_mac && peer != kNoPeer) {
      check.key = &keys.verify_keys(peer, check.parity)[check.its_parity()];
      pending_[pending_count_++] = &check;
      if (check.flags & Shim::kSequence) prefetch_line(&keys.as(peer));
    } else if (check.shape != Shape::unsound) {
      conclude_unverified(check, judge_without_mac(check, search.route(i), search.origin(i)));
    }
  }
}

[[gnu::noinline]] Reason Verifier::judge_without_mac(const Check& check, RouteTable::Id source,
                                                     Origin origin) {
  if (origin.solely_ours()) return judge_own_source(check.ip);
  if (view_->settings.demote_fragments && check.ip.is_fragment()) return Reason::fragment;
  return check.shape == Shape::no_shim ? judge_unstamped(check, source) : judge_unchecked(check);
}

Reason Verifier::judge_own_source(const IpPacket& ip) const {
  bool on_link = port_.link.contains(ip.source());
  bool allowed = on_link || port_.customer.contains(ip.source());
  if (!allowed && guards_our_space(view_->mode)) return Reason::own_source;
  if (view_->claims_shim(ip)) return Reason::host_shim;
  if (!allowed) return Reason::own_source;
  return on_link ? Reason::link_source : Reason::customer_source;
}

Reason Verifier::judge_unstamped(const Check& check, RouteTable::Id source) {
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

Reason Verifier::judge_unchecked(const Check& check) const {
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

void Verifier::judge_pending() {
  size_t pending = std::exchange(pending_count_, 0);
  if (pending == 0) return;
  cmac_->run(pending_, pending);
  run_hot([&] { judge_macs(pending); });
}

void Verifier::judge_macs(size_t pending) {
  const KeyTable& keys = view_->keys;
  Counter* verified = &counts_.at(PeerCounts::verified, kNoPeer);
  uint8_t numbered = state_.replay ? Shim::kSequence : 0;
  const Check* sequenced[kMaxBatch];
  replay::Packet packets[kMaxBatch];
  size_t count = 0;
  for (size_t i = 0; i < pending; i++) {
    const Check& check = static_cast<const Check&>(*pending_[i]);
    // Parities that name no key are a wrong MAC. As "no key" they would be a way past the drop.
    if (!keys.has_key(check.peer, check.place()) || !check.field.matches(check.tag)) {
      conclude_unverified(check, fail_mac(check));
      continue;
    }
    verified[check.peer].add();
    if (!policy_allows(check)) {
      conclude_unverified(check, Reason::tunnel_policy);
    } else if (check.flags & numbered) {
      sequenced[count] = &check;
      packets[count++] = identify(check);
    } else {
      accept(check);
    }
  }
  if (count == 0) return;

  replay::Outcome outcomes[kMaxBatch];
  state_.replay->check(packets, count, outcomes, thread_);
  for (size_t i = 0; i < count; i++) {
    const Check& check = *sequenced[i];
    outcomes[i] == replay::Outcome::fresh ? accept(check)
                                          : conclude_unverified(check, judge_replay(check, outcomes[i]));
  }
}

[[gnu::noinline]] Reason Verifier::fail_mac(const Check& check) {
  counts_.at(PeerCounts::bad_mac, check.peer).add();
  if (check.at_destination) return Reason::bad_destination_mac;
  consume_mac(check);
  return demote_shim(check.shim(), Reason::bad_transit_mac);
}

// The MAC's input has the nonce and the sequence number where the shim has them.
replay::Packet Verifier::identify(const Check& check) const {
  uint32_t nonce = load32(check.message + Shim::kNonceOffset);
  return {
      {view_->keys.as(check.peer), nonce >> Shim::kCounterBits << 2 | check.place(), check.key_fingerprint()},
      load32(check.message + Shim::kSequenceOffset),
      nonce,
      check.previous,
      (check.flags & Shim::kDemoted) != 0,
      check.frame->time};
}

[[gnu::noinline]] Reason Verifier::judge_replay(const Check& check, replay::Outcome refusal) {
  if (refusal == replay::Outcome::table_full) {
    consume_mac(check);
    return demote_shim(check.shim(), Reason::replay_table_full);
  }
  counts_.at(PeerCounts::replayed, check.peer).add();
  return refusal == replay::Outcome::stale ? Reason::replay_stale : Reason::replay_duplicate;
}

void Verifier::accept(const Check& check) const {
  Frame& frame = *check.frame;
  bool demoted = check.flags & Shim::kDemoted;
  Reason reason = check.at_destination ? Reason::destination_ok : Reason::transit_ok;
  consume_mac(check);
  if (demoted) return conclude_unverified(check, Reason::demoted_delivered);
  frame.reason = reason;
  frame.exit = Exit::onward;
}

// Erases the MAC, and moves on to the next slot or finishes the shim.
void Verifier::consume_mac(const Check& check) {
  Shim shim = check.shim();
  if (!check.at_destination) {
    shim.index()++;
  } else {
    shim.index() = Shim::kFinished;
    if (check.flags & Shim::kTunnel) take_inner_destination(check.ip);
  }
  check.field.erase();
}

[[gnu::noinline]] void Verifier::conclude_unverified(const Check& check, Reason reason) const {
  bool spared = spares(view_->mode, reason);
  if (view_->mode == Mode::lapsed && check.shape == Shape::has_mac && spared) spared = policy_allows(check);
  if (!spared && verdict_of(reason) != Verdict::demoted) return check.frame->conclude(reason, Exit::aside);
  if (spared && check.shape == Shape::has_mac) {
    consume_mac(check);
    demote_shim(check.shim(), reason);
  }
  demote(*check.frame, check.ip, reason, Exit::aside, view_->mode, view_->settings.demoted_dscp);
}

// We carry a packet that comes from a customer or goes to one: what we would have announced a route for.
bool Verifier::policy_allows(const Check& check) const {
  if (!(check.flags & Shim::kTunnel) || !check.at_destination || port_.faces_customer) return true;
  const Route& route = view_->routes.lookup(inner_destination(check.ip));
  return view_->ours(route) || view_->is_customer(route.first_hop());
}

}  // namespace passgate::passport
