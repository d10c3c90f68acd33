// Stamps our own packets as they leave the AS.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "core/passport/mac.hh"
#include "core/passport/plan.hh"

namespace passgate::passport {

// An object serves one thread.
class Stamper {
 public:
  // The MTU is at least 576.
  Stamper(State& state, uint32_t mtu, bool send_errors, size_t thread = 0);
  Stamper(const Stamper&) = delete;
  Stamper& operator=(const Stamper&) = delete;

  // Takes at most kMaxBatch frames, each with kMaxOverhead bytes of headroom. What must return to Linux goes
  // aside. Fragments and "too big" messages are appended to `made`.
  void stamp(Frame* frames, size_t count, std::vector<NewFrame>& made);

 private:
  static constexpr size_t kMaxPending = 128;

  // One of our own packets.
  struct Departure {
    Frame* frame;
    IpPacket ip;
    bool vouched;
    const Route* route;
    bool planned;
    bool has_shim;
    Plan plan;
  };
  // Packets go through the stages in groups, which take turns.
  struct Group {
    static constexpr size_t kSize = 8;

    size_t count;
    Departure departures[kSize];
    Address destinations[kSize];
    std::optional<PrefixTrie::Walk> walk;

    Departure* begin() { return departures; }
    Departure* end() { return departures + count; }
  };
  struct Pending {
    MacField field;
    unsigned parity;
  };

  void stamp_batch(Frame* frames, size_t count);
  // Concludes the other frames.
  void find_departures(Frame* frames, size_t count, Group& group);
  bool add_shim(Departure& departure);
  void stamp_unusual(Departure& departure);
  void handle_oversize(Frame& frame, const IpPacket& ip, const Plan& plan);
  bool split_and_stamp(const Frame& frame, IpPacket ip, Plan plan);
  void stamp_tunnelled(const Plan& plan, Frame& frame, const IpPacket& ip);
  void complete_headers(const Plan& plan, IpPacket outer, uint64_t time);
  void seal(const Plan& plan, const Stamped& packet);
  void write_macs();

  State& state_;
  size_t thread_;
  Numbering& numbering_;
  uint32_t mtu_;
  bool send_errors_;
  std::unique_ptr<Cmac> cmac_;

  // The batch in hand. MACs are collected across its packets, and computed together.
  std::optional<View> view_;
  const Frame* first_frame_ = nullptr;
  std::vector<NewFrame>* made_ = nullptr;
  Group groups_[kMaxBatch / Group::kSize];
  size_t pending_count_ = 0;
  Pending pending_[kMaxPending];
  CmacJob jobs_[kMaxPending];
  CmacJob* job_list_[kMaxPending];
};

}  // namespace passgate::passport
