// Judges packets as they enter the AS. The checks run in the order of docs/passport.md.
#pragma once

#include <memory>
#include <optional>

#include "core/passport/inspection.hh"

namespace passgate::passport {

class SourceSearch;

// An object serves one thread.
class Verifier {
 public:
  Verifier(State& state, ExternalPort port, size_t thread = 0)
      : state_(state),
        thread_(thread),
        counts_(state.peer_counts[thread]),
        port_(std::move(port)),
        cmac_(Cmac::make(state.settings.kernel)) {}

  // Takes at most kMaxBatch frames. Those that are forwarded unverified go aside.
  void verify(Frame* frames, size_t count);

 private:
  void verify_batch(Frame* frames, size_t count);
  // Concludes the packets that have none to check.
  void queue_macs(const SourceSearch& search, Check* checks, size_t count);
  // For a packet that has no MAC for us, or no upgraded source.
  Reason judge_without_mac(const Check& check, RouteTable::Id source, Origin origin);
  Reason judge_own_source(const IpPacket& ip) const;
  Reason judge_unstamped(const Check& check, RouteTable::Id source);
  Reason judge_unchecked(const Check& check) const;

  void judge_pending();
  void judge_macs(size_t pending);
  replay::Packet identify(const Check& check) const;
  Reason judge_replay(const Check& check, replay::Outcome refusal);

  Reason fail_mac(const Check& check);
  void accept(const Check& check) const;
  static void consume_mac(const Check& check);

  void conclude_unverified(const Check& check, Reason reason) const;

  bool policy_allows(const Check& check) const;

  State& state_;
  size_t thread_;
  PeerCounts& counts_;
  ExternalPort port_;
  std::unique_ptr<Cmac> cmac_;

  // The batch in hand.
  std::optional<View> view_;
  Check checks_[kMaxBatch];
  size_t pending_count_ = 0;
  CmacJob* pending_[kMaxBatch];  // each is a Check
};

}  // namespace passgate::passport
