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
  if (!on_link && !port_.customer.contains(ip.source())) return Reason::own_source;
  if (state_.claims_shim(ip)) return Reason::host_shim;
  return on_link ? Reason::link_source : Reason::customer_source;
}

Reason Verifier::judge_unstamped(const Peer* peer, const Route& source, const Route& destination) {
  if (!source.exists()) return Reason::no_origin;
  if (source.sole_origin() == kNoAs) return Reason::shared_origin;
  if (!peer) return Reason::legacy_source;
  if (!state_.ours(destination) && !state_.keys.find(destination.origin)) return Reason::unstamped_to_legacy;
  // A MAC earlier in the batch may confirm the peer, and verdicts must not depend on how batches are cut.
  if (!peer->confirmed) judge_pending();
  return peer->confirmed ? Reason::unstamped : Reason::unconfirmed;
}

std::optional<Reason> Verifier::examine_in_transit(Check& check) {
  Shim shim = check.packet.shim();
  if (shim.has(Shim::kDemoted)) return Reason::demoted_upstream;
  if (!check.peer) return demote_shim(shim, Reason::transit_no_key);
  if (shim.index() == shim.slot_count()) return demote_shim(shim, Reason::no_slot);

  check.field = slot_field(shim, shim.index());
  CmacJob* job = queue_mac(check);
  if (!job) return pass_slot(check, false);
  prepare_transit_mac(check.packet, check.field.parity(), previous_as(*check.frame), *job);
  return std::nullopt;
}

std::optional<Reason> Verifier::examine_at_destination(Check& check) {
  check.field = destination_field(check.packet.shim());
  if (!check.peer) return deliver(check);

  // Parities that name no key are a wrong MAC. As "no key" they would be a way past the drop.
  CmacJob* job = queue_mac(check);
  if (!job) return Reason::bad_destination_mac;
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
  for (size_t i = 0; i < pending_count_; i++) conclude(*pending_[i], judge_mac(*pending_[i], jobs_[i].tag));
  pending_count_ = 0;
}

Reason Verifier::judge_mac(const Check& check, const Block& tag) const {
  bool authentic = check.field.matches(tag);
  if (authentic && !check.peer->confirmed) check.peer->confirmed = true;  // the test keeps the line clean
  if (!check.at_destination) return pass_slot(check, authentic);
  return authentic ? deliver(check) : Reason::bad_destination_mac;
}

Reason Verifier::pass_slot(const Check& check, bool authentic) {
  Shim shim = check.packet.shim();
  check.field.erase();
  shim.index()++;
  return authentic ? Reason::transit_ok : demote_shim(shim, Reason::bad_transit_mac);
}

// Finishes the shim of a packet whose MAC is right, or whose source has no key.
Reason Verifier::deliver(const Check& check) const {
  const Stamped& packet = check.packet;
  if (packet.tunnelled()) {
    if (!transit_allowed(packet.inner.destination())) return Reason::tunnel_policy;
    packet.outer.set_destination(packet.inner.destination());
    packet.outer.update_checksum();
  }
  Shim shim = packet.shim();
  check.field.erase();
  shim.index() = Shim::kFinished;
  if (!check.peer) return demote_shim(shim, Reason::no_key);
  return shim.has(Shim::kDemoted) ? Reason::demoted_delivered : Reason::destination_ok;
}

void Verifier::conclude(const Check& check, Reason reason) const {
  Verdict verdict = verdict_of(reason);
  if (verdict == Verdict::demoted) {
    check.packet.outer.set_dscp(state_.settings.demoted_dscp);
    check.packet.outer.update_checksum();
  }
  check.frame->conclude(reason, verdict == Verdict::verified ? Exit::onward : Exit::aside);
}

Asn Verifier::previous_as(const Frame& frame) const {
  if (port_.exchange.empty()) return port_.neighbor;
  auto member = port_.exchange.find(ethernet_number(frame.data + kEthernetAddressSize));
  return member == port_.exchange.end() ? port_.neighbor : member->second;
}

// We carry a packet that comes from a customer or goes to one: what we would have announced a route for.
bool Verifier::transit_allowed(const Address& destination) const {
  if (port_.faces_customer) return true;
  const Route& route = state_.routes.lookup(destination);
  return state_.ours(route) || state_.is_customer(route.first_hop());
}

}  // namespace passgate::passport
