#include "core/passport/verifier.hh"

namespace passgate::passport {
namespace {

Reason demote_shim(Shim shim, Reason reason) {
  shim.flags() |= Shim::kDemoted;
  return reason;
}

}  // namespace

// Each loop starts the memory reads that the next one needs, for the whole batch at once.
void Verifier::verify(Frame* frames, size_t count) {
  mode_ = state_.enforcement.mode();
  RoutedBatch batch;
  batch.fill(state_, frames, count, Exit::aside);
  for (size_t i = 0; i < batch.count; i++) state_.keys.prefetch(batch.source[i]->origin);

  Check checks[kMaxBatch];
  for (size_t i = 0; i < batch.count; i++) {
    checks[i].frame = batch.frame[i];
    checks[i].packet.outer = batch.ip[i];
    checks[i].peer = state_.keys.find(batch.source[i]->sole_origin());
    __builtin_prefetch(checks[i].peer);
  }

  for (size_t i = 0; i < batch.count; i++) {
    if (auto reason = examine(checks[i], *batch.source[i], *batch.destination[i]))
      conclude(checks[i], *reason);
  }
  judge_pending();
}

std::optional<Reason> Verifier::examine(Check& check, const Route& source, const Route& destination) {
  const IpPacket& ip = check.packet.outer;
  if (source.sole_origin() == state_.settings.as) return judge_own_source(ip);
  if (state_.settings.demote_fragments && ip.is_fragment()) return Reason::fragment;
  if (!state_.claims_shim(ip)) return judge_unstamped(check.peer, source, destination);

  check.at_destination = state_.ours(destination);
  if (!parse_shim(check.packet)) return check.at_destination ? Reason::bad_shim : Reason::transit_bad_shim;
  if (check.packet.shim().finished()) return Reason::forged_mark;
  return check.at_destination ? examine_at_destination(check) : examine_in_transit(check);
}

Reason Verifier::judge_own_source(const IpPacket& ip) const {
  bool on_link = port_.link.contains(ip.source());
  bool allowed = on_link || port_.customer.contains(ip.source());
  if (!allowed && mode_ == Mode::enforce) return Reason::own_source;
  if (state_.claims_shim(ip)) return Reason::host_shim;
  if (!allowed) return Reason::own_source;
  return on_link ? Reason::link_source : Reason::customer_source;
}

Reason Verifier::judge_unstamped(Peer* peer, const Route& source, const Route& destination) {
  if (!source.exists()) return Reason::no_origin;
  if (source.sole_origin() == kNoAs) return Reason::shared_origin;
  if (!peer) return Reason::legacy_source;
  if (!state_.ours(destination) && !state_.keys.find(destination.origin)) return Reason::unstamped_to_legacy;
  // A MAC earlier in the batch may confirm the peer, and verdicts must not depend on how batches are cut.
  if (!peer->confirmed) judge_pending();
  peer->counts[2] += peer->confirmed;
  return peer->confirmed ? Reason::unstamped : Reason::unconfirmed;
}

std::optional<Reason> Verifier::examine_in_transit(Check& check) {
  Shim shim = check.packet.shim();
  if (shim.has(Shim::kDemoted)) return Reason::demoted_upstream;
  if (!check.peer) return demote_shim(shim, Reason::transit_no_key);
  if (shim.index() == shim.slot_count()) return demote_shim(shim, Reason::no_slot);

  check.field = slot_field(shim, shim.index());
  CmacJob* job = queue_mac(check);
  if (!job) return fail_mac(check);
  prepare_transit_mac(check.packet, check.field.parity(), previous_as(*check.frame), *job);
  return std::nullopt;
}

std::optional<Reason> Verifier::examine_at_destination(Check& check) {
  check.field = destination_field(check.packet.shim());
  if (!check.peer) {
    if (!policy_allows(check.packet)) return Reason::tunnel_policy;
    consume_mac(check);
    return demote_shim(check.packet.shim(), Reason::no_key);
  }

  // Parities that name no key are a wrong MAC. As "no key" they would be a way past the drop.
  CmacJob* job = queue_mac(check);
  if (!job) return fail_mac(check);
  prepare_destination_mac(check.packet, check.field.parity(), *job);
  return std::nullopt;
}

// The job that will check `check.field`, or null if its parities name no key.
CmacJob* Verifier::queue_mac(const Check& check) {
  const CmacKey* key = check.peer->verify_key(check.packet.shim().has(Shim::kParity), check.field.parity());
  if (!key) return nullptr;
  __builtin_prefetch(key);
  pending_[pending_count_] = &check;
  jobs_[pending_count_].key = key;
  return &jobs_[pending_count_++];
}

void Verifier::judge_pending() {
  cmac_->run(jobs_, pending_count_);

  const Check* sequenced[kMaxBatch];
  replay::Packet packets[kMaxBatch];
  size_t count = 0;
  for (size_t i = 0; i < pending_count_; i++) {
    const Check& check = *pending_[i];
    if (auto refusal = refuse(check, jobs_[i].tag)) {
      conclude(check, *refusal);
    } else if (state_.replay && check.packet.shim().has(Shim::kSequence)) {
      sequenced[count] = &check;
      packets[count++] = identify(check, *jobs_[i].key);
    } else {
      conclude(check, accept(check));
    }
  }
  pending_count_ = 0;
  if (count == 0) return;

  replay::Outcome outcomes[kMaxBatch];
  state_.replay->check(packets, count, outcomes);
  for (size_t i = 0; i < count; i++) conclude(*sequenced[i], judge_replay(*sequenced[i], outcomes[i]));
}

// Why a packet fails, given the tag that its MAC should match; or nothing.
std::optional<Reason> Verifier::refuse(const Check& check, const Block& tag) const {
  if (!check.field.matches(tag)) return fail_mac(check);
  check.peer->counts[0]++;
  if (!check.peer->confirmed) check.peer->confirmed = true;  // the test keeps the cache line clean
  if (check.at_destination && !policy_allows(check.packet)) return Reason::tunnel_policy;
  return std::nullopt;
}

Reason Verifier::fail_mac(const Check& check) {
  check.peer->counts[1]++;
  if (check.at_destination) return Reason::bad_destination_mac;
  consume_mac(check);
  return demote_shim(check.packet.shim(), Reason::bad_transit_mac);
}

replay::Packet Verifier::identify(const Check& check, const CmacKey& key) const {
  Shim shim = check.packet.shim();
  uint32_t stream = shim.stamper() << 2 | shim.has(Shim::kParity) << 1 | check.field.parity();
  return {{check.peer->as, stream, key.fingerprint()},
          shim.sequence(),
          shim.nonce(),
          check.at_destination ? kNoAs : previous_as(*check.frame),
          shim.has(Shim::kDemoted),
          check.frame->time};
}

Reason Verifier::judge_replay(const Check& check, replay::Outcome outcome) {
  if (outcome == replay::Outcome::fresh) return accept(check);
  check.peer->counts[3] += outcome != replay::Outcome::table_full;
  if (outcome == replay::Outcome::stale) return Reason::replay_stale;
  if (outcome == replay::Outcome::duplicate) return Reason::replay_duplicate;
  consume_mac(check);
  return demote_shim(check.packet.shim(), Reason::replay_table_full);
}

Reason Verifier::accept(const Check& check) {
  consume_mac(check);
  if (!check.at_destination) return Reason::transit_ok;
  return check.packet.shim().has(Shim::kDemoted) ? Reason::demoted_delivered : Reason::destination_ok;
}

// Erases the MAC, and moves on to the next slot or finishes the shim.
void Verifier::consume_mac(const Check& check) {
  const Stamped& packet = check.packet;
  check.field.erase();
  packet.shim().index() = check.at_destination ? Shim::kFinished : packet.shim().index() + 1;
  if (check.at_destination && packet.tunnelled()) {
    packet.outer.set_destination(packet.inner.destination());
    packet.outer.update_checksum();
  }
}

void Verifier::conclude(const Check& check, Reason reason) const {
  Verdict verdict = verdict_of(reason);
  bool spared = spares(mode_, reason);
  if (verdict != Verdict::demoted && !spared) {
    return check.frame->conclude(reason, verdict == Verdict::verified ? Exit::onward : Exit::aside);
  }
  if (spared && reason != Reason::own_source && reason != Reason::unstamped && reason != Reason::bad_shim) {
    consume_mac(check);
    demote_shim(check.packet.shim(), reason);
  }
  demote(*check.frame, check.packet.outer, reason, Exit::aside, mode_, state_.settings.demoted_dscp);
}

Asn Verifier::previous_as(const Frame& frame) const {
  if (port_.exchange.empty()) return port_.neighbor;
  auto member = port_.exchange.find(ethernet_number(frame.data + kEthernetAddressSize));
  return member == port_.exchange.end() ? port_.neighbor : member->second;
}

// We carry a packet that comes from a customer or goes to one: what we would have announced a route for.
bool Verifier::policy_allows(const Stamped& packet) const {
  if (!packet.tunnelled() || port_.faces_customer) return true;
  const Route& route = state_.routes.lookup(packet.inner.destination());
  return state_.ours(route) || state_.is_customer(route.first_hop());
}

}  // namespace passgate::passport
