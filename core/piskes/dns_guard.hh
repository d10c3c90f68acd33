// The guard of a DNS server. docs/dns-guard.md has the order of its checks. All its memory is taken at the
// start, and threads may share it.
#pragma once

#include "core/piskes/dns_limiter.hh"
#include "core/piskes/dns_pending.hh"
#include "core/piskes/dns_verifier.hh"

namespace passgate::piskes::dns {

class Guard {
 public:
  // What a response needs in front of its frame.
  static constexpr size_t kHeadroom = opt::kSize + option::kSize;

  // Throws an InputError if the settings ask for too much memory.
  Guard(State& state, Settings settings);

  // Tells when the guard began, in Unix nanoseconds. Otherwise its first frame does.
  void start(uint64_t time);

  // Frames on their way to the server. One that goes aside has become the reply to itself.
  void check_queries(Frame* frames, size_t count, size_t thread = 0);
  // Frames from the server.
  void sign_responses(Frame* frames, size_t count);

  uint64_t replies() const { return replies_.get(); }
  uint64_t evicted();
  void reset_counters();
  double replay_load() { return freshness_ ? freshness_->load() : 0; }

 private:
  void check_origins(const View& view, Queries& queries) const;
  void check_freshness(Queries& queries, size_t thread);
  void decide(Queries& queries, const Pending::Name* names);
  void admit(Query& query, const Block& key, Pending::Name name);
  void treat_legacy(Query& query);
  void refuse(Query& query);
  bool may_reply(const Query& query);

  State& state_;
  const Settings settings_;
  const KeyLanes& lanes_;
  std::optional<Freshness> freshness_;
  std::atomic<bool> started_{false};

  SpinLock lock_;  // for the rest
  Pending pending_;
  Limiter limiter_;
  Counter replies_;
};

}  // namespace passgate::piskes::dns
