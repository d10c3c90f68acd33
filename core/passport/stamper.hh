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

  struct Pending {
    MacField field;
    unsigned parity;
  };

  void stamp_one(Frame& frame, const IpPacket& ip, const Route& destination);
  void handle_oversize(Frame& frame, const IpPacket& ip, const Plan& plan);
  bool split_and_stamp(const Frame& frame, IpPacket ip, Plan plan);
  void apply(const Plan& plan, Frame& frame, const IpPacket& ip);
  CmacJob& queue_mac(PeerId peer, MacField field);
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
  size_t pending_count_ = 0;
  Pending pending_[kMaxPending];
  CmacJob jobs_[kMaxPending];
  CmacJob* job_list_[kMaxPending];
};

}  // namespace passgate::passport
