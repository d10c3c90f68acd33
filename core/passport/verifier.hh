// Judges packets as they enter the AS. The checks run in the order of docs/passport.md.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>

#include "core/passport/mac.hh"
#include "core/passport/view.hh"

namespace passgate::passport {

struct ExternalPort {
  Asn neighbor = kNoAs;
  std::unordered_map<uint64_t, Asn> exchange;  // members by Ethernet address
  bool faces_customer = false;
  // The parts of our own space that may arrive here.
  PrefixSet link;
  PrefixSet customer;
};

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
  // What a packet's shim says, before its source is known.
  enum class Shape : uint8_t { no_shim, malformed, finished, demoted_upstream, no_slot, has_mac };

  struct Check : CmacJob {
    Frame* frame;
    IpPacket ip;
    MacField field;
    Asn previous;  // zero at the destination
    PeerId peer;   // the source AS, if it is upgraded
    Shape shape;
    bool at_destination;
    uint8_t flags;  // of the shim, as it came
    uint8_t place;  // of the key that the parities name

    Shim shim() const { return {ip.payload()}; }
  };

  Shape inspect(const Frame& frame, Stamped& packet, Check& check) const;
  // Returns no reason for a packet whose MAC it has queued.
  std::optional<Reason> examine(Check& check, RouteTable::Id source, Origin origin);
  Reason judge_own_source(const IpPacket& ip) const;
  Reason judge_unstamped(const Check& check, RouteTable::Id source);
  Reason judge_unchecked(const Check& check) const;

  void judge_pending();
  replay::Packet identify(const Check& check) const;
  Reason judge_replay(const Check& check, replay::Outcome outcome);

  Reason fail_mac(const Check& check);
  static Reason accept(const Check& check);
  static void consume_mac(const Check& check);
  void conclude(const Check& check, Reason reason) const;
  void conclude_unverified(const Check& check, Reason reason) const;

  Asn previous_as(const Frame& frame) const;
  bool policy_allows(const Check& check) const;

  State& state_;
  size_t thread_;
  PeerCounts& counts_;
  ExternalPort port_;
  std::unique_ptr<Cmac> cmac_;

  // The batch in hand.
  std::optional<View> view_;
  size_t pending_count_ = 0;
  CmacJob* pending_[kMaxBatch];  // each is a Check
};

}  // namespace passgate::passport
