// Judges packets as they enter the AS. The checks run in the order of docs/passport.md.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "core/passport/mac.hh"
#include "core/passport/routed_batch.hh"

namespace passgate::passport {

struct ExternalPort {
  Asn neighbor = kNoAs;
  std::unordered_map<uint64_t, Asn> exchange;  // members by Ethernet address
  bool faces_customer = false;
  // The parts of our own space that may arrive here.
  PrefixSet link;
  PrefixSet customer;
};

class Verifier {
 public:
  Verifier(State& state, ExternalPort port)
      : state_(state), port_(std::move(port)), cmac_(Cmac::make(state.settings.kernel)) {}

  // Takes at most kMaxBatch frames. Those that are forwarded unverified go aside.
  void verify(Frame* frames, size_t count);

 private:
  struct Check {
    Frame* frame;
    Stamped packet;
    Peer* peer;  // the source AS, or null if it is not upgraded
    bool at_destination;
    MacField field;
  };

  // These return no reason for a packet whose MAC they have queued.
  std::optional<Reason> examine(Check& check, const Route& source, const Route& destination);
  std::optional<Reason> examine_in_transit(Check& check);
  std::optional<Reason> examine_at_destination(Check& check);
  CmacJob* queue_mac(const Check& check);

  Reason judge_own_source(const IpPacket& ip) const;
  Reason judge_unstamped(Peer* peer, const Route& source, const Route& destination);
  void judge_pending();
  std::optional<Reason> refuse(const Check& check, const Block& tag) const;
  replay::Packet identify(const Check& check, const CmacKey& key) const;
  static Reason judge_replay(const Check& check, replay::Outcome outcome);

  static Reason fail_mac(const Check& check);
  static Reason accept(const Check& check);
  static void consume_mac(const Check& check);
  void conclude(const Check& check, Reason reason) const;

  Asn previous_as(const Frame& frame) const;
  bool policy_allows(const Stamped& packet) const;

  State& state_;
  ExternalPort port_;
  std::unique_ptr<Cmac> cmac_;

  Mode mode_ = Mode::enforce;  // of the batch in hand
  size_t pending_count_ = 0;
  const Check* pending_[kMaxBatch];
  CmacJob jobs_[kMaxBatch];
};

}  // namespace passgate::passport
