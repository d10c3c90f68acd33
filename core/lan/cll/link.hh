// One host's cryptographic link layer, between its stack and the wire. It serves one thread at a time.
//
// link.cc sorts the frames and carries unicast; handshake.cc, broadcast.cc and legacy.cc hold the rest. A
// frame from the wire meets the cheap checks first, then the budget, then the signatures, and changes state
// only after those.
#pragma once

#include <deque>
#include <map>

#include "core/lan/cll/peers.hh"

namespace passgate::cll {

// Frames that the link made itself.
struct Output {
  std::vector<Bytes> to_wire;
  std::vector<Bytes> to_stack;
};

struct Stats {
  uint64_t started = 0, completed = 0, failed = 0, yielded = 0, answered = 0, retransmitted = 0,
           rollovers = 0, checks = 0, failed_checks = 0, held_dropped = 0;
  std::deque<uint64_t> delays;  // of the latest handshakes, in nanoseconds
};

class Link {
 public:
  static constexpr size_t kHeadroom = unicast::kOverhead;
  static constexpr size_t kMostPending = 512;  // by address, and as many again by MAC
  static constexpr size_t kMostHeld = 64, kMostHeldInAll = 1024, kMostDelays = 4096;

  Link(Settings settings, const Key& authority, SigningKey key, const Memory& memory);

  // Takes a credential for this host's key, or throws InputError.
  void install(const Credential& credential);

  // These conclude a frame, whose time is Unix time. `send` needs kHeadroom.
  void send(Frame& frame, Output& output);
  void receive(Frame& frame, Output& output);
  // Sets handshake frames for this host aside, and checks no signature.
  void sort(Frame& frame) const;
  // Sends the requests that are due, and ends what has timed out.
  void tick(uint64_t now, Output& output);

  // These two leave the sending to the next tick. `connect` throws InputError if it cannot start.
  void connect(Ipv4 address, uint64_t now);
  void roll_over(uint64_t now);
  void forget();

  const Settings& settings() const { return settings_; }
  const Credential& credential() const { return credential_; }
  Stats& stats() { return stats_; }
  std::string stats_text() const;
  std::string peers_text(uint64_t now);
  std::string address_text() const;

 private:
  // Whom a handshake seeks: a MAC, or an IPv4 address with this bit set.
  using Target = uint64_t;
  static constexpr Target kByAddress = uint64_t{1} << 48;

  // A handshake that this host has started.
  struct Pending {
    std::optional<EphemeralKey> key;  // made with the request, when that is first sent
    Bytes request;
    uint32_t tries = 0;
    uint64_t started_at = 0;
    uint64_t due_at = 0;
    bool rollover = false;
    bool won_conflict = false;
    bool completed = false;
    std::optional<Ipv4> asker;  // the stack waits for an ARP reply to this address
    std::vector<Bytes> held;
  };
  using PendingMap = std::map<Target, Pending>;

  // link.cc
  bool is_ready(uint64_t now) const { return self_.ipv4 != 0 && (now < end_ || !settings_.defences.expiry); }
  size_t stack_mtu() const { return settings_.mtu - signed_frame::kOverhead; }
  bool fits_stack(const Frame& frame) const { return frame.length <= kEthernetHeaderSize + stack_mtu(); }
  bool is_for_us(const Frame& frame) const;
  Reason send_inner(Frame& frame, Output& output);
  Reason send_unicast(Frame& frame, Output& output);
  Reason resolve(const Frame& frame, Output& output);
  Reason receive_any(Frame& frame, Output& output);
  Reason receive_unicast(Frame& frame, Output& output);
  void recover(Mac mac, Peer* peer, uint64_t now, Output& output);
  uint64_t next_timestamp(uint64_t now);
  Reason check_timestamp(uint64_t timestamp, const Stored* last, uint64_t now) const;
  Reason check_claim(const Certificate& certificate, const Frame& frame);
  Reason authenticate(const Credential& credential, Message message, const uint8_t* signature);

  // handshake.cc
  struct Handshake;
  Pending* start(Target target, uint64_t now);
  Pending* start_now(Target target, uint64_t now, Output& output);
  void transmit(Target target, Pending& pending, uint64_t now, Output& output);
  PendingMap::iterator finish(PendingMap::iterator pending);
  Bytes make_handshake(Kind kind, Target target, const Block& nonce, const EphemeralKey& key, uint64_t now);
  Reason receive_handshake(const Frame& frame, Session* through, Output& output);
  Reason receive_request(const Handshake& request, Session* through, Output& output);
  Reason receive_reply(const Handshake& reply, Session* through, Output& output);
  Reason check_handshake(const Handshake& handshake, Message message, Budget& budget);
  bool wins_conflict(const Certificate& rival, uint64_t now, Output& output);
  Session& establish(Peer& peer, const SessionKeys& keys, const Bytes& ours, const Handshake& theirs);
  void settle(Session& session, Output& output);

  // broadcast.cc
  void send_signed(const Frame& frame, Output& output);
  Bytes sign(const uint8_t* inner, size_t length, bool with_credential, uint64_t now);
  Reason receive_signed(Frame& frame);

  // legacy.cc
  const LegacyHost* legacy_by_mac(Mac mac, uint64_t now);
  const LegacyHost* legacy_by_address(Ipv4 address, uint64_t now);
  bool is_protected(Ipv4 address, uint64_t now);
  bool stands_for(const LegacyHost& host, const uint8_t* address, uint64_t now);
  Reason send_plain(const Frame& frame, const LegacyHost& host);
  Reason receive_plain(const Frame& frame);
  Reason split_plain(const Frame& frame, Output& output) const;

  Settings settings_;
  Authority authority_;
  SigningKey key_;
  Credential credential_;
  Identity self_{};
  uint64_t end_ = 0;  // of the credential

  Stored& last_sent_;
  Peers peers_;
  PendingMap pending_;
  size_t pending_by_address_ = 0;
  size_t held_ = 0;
  uint64_t announced_at_ = 0;
  uint64_t expired_at_ = 0;

  Budget requests_;
  Budget replies_;
  Budget broadcasts_;
  Budget strangers_{10};
  Stats stats_;
};

}  // namespace passgate::cll
