// A middlebox that authenticates packets for unmodified hosts. It keeps nothing for a flow or a peer.
#pragma once

#include "core/piskes/hosts/authenticator.hh"
#include "core/piskes/hosts/reassembly.hh"

namespace passgate::piskes {

struct Middlebox {
  PrefixSet hosts, peers, exceptions;
  std::vector<Address> public_addresses;  // of a NAT on the way out
  uint32_t mtu = 1500;

  // Policy alone says which packets need an authenticator, so stripping one gains nothing.
  bool covers(const Address& inside, const Address& outside) const {
    return hosts.contains(inside) && peers.contains(outside) && !exceptions.contains(inside) &&
           !exceptions.contains(outside);
  }

  void clamp_mss(const Transport& message) const;
};

// `parse_frame`, which also sets neighbour discovery aside: that belongs to the link, whoever the peers are.
Reason parse_host_frame(const Frame& frame, IpPacket& ip);

// Each of these two serves one thread at a time. Frames carry the Unix time.
class HostStamper {
 public:
  HostStamper(Middlebox box, uint32_t nonce, bool can_answer)
      : box_(std::move(box)), nonce_(nonce), can_answer_(can_answer) {}

  // The frame needs Authenticator::kOverhead bytes of headroom. "Too big" messages go aside.
  void run(const HostView& view, Frame& frame, size_t cause, std::vector<NewFrame>& made);

 private:
  Reason stamp(const HostView& view, Frame& frame, IpPacket ip, const Whole* whole, size_t cause,
               std::vector<NewFrame>& made);
  void wrap(Frame& frame, IpPacket& ip, uint8_t flags, Asn as, const HostHostKey& key);

  Middlebox box_;
  uint32_t nonce_;
  bool can_answer_;
  Reassembly reassembly_;
  std::unique_ptr<Cmac> cmac_ = Cmac::make(AesKernel::fastest);
};

class HostVerifier {
 public:
  HostVerifier(Middlebox box, Freshness& seen) : box_(std::move(box)), seen_(seen) {}

  // What is let in unverified goes aside.
  void run(const HostView& view, Frame& frame, size_t cause, std::vector<NewFrame>& made);

 private:
  bool repair_quote(Frame& frame, IpPacket ip) const;
  Reason verify(const HostView& view, uint64_t now, const IpPacket& ip);
  void unwrap(Frame& frame, IpPacket& ip) const;

  Middlebox box_;
  Freshness& seen_;
  Reassembly reassembly_;
  std::unique_ptr<Cmac> cmac_ = Cmac::make(AesKernel::fastest);
};

}  // namespace passgate::piskes
