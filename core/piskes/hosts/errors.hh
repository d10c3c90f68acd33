// Routers' ICMP errors, authenticated under a key that the router derives on the fly.
// docs/piskes-hosts-format.md is the specification.
#pragma once

#include "core/piskes/hosts/authenticator.hh"

namespace passgate::piskes {

// The RFC 4884 object that ends a signed error.
struct ErrorObject {
  static constexpr uint32_t kHeader = 0x0028F701;  // its length, a class for private use, and type 1
  static constexpr size_t kMac = 4, kTime = 20, kNonce = 26, kAs = 28, kWord = 32, kPort = 36, kCovered = 38,
                          kSize = 40;
  // Passport's and FPAC's repairs lower a reported MTU by their own overhead, which is less than this.
  static constexpr uint32_t kMtuAllowance = 256;
};

// What an error is about, as it reads both before and after Passport's repair.
struct Subject {
  Address destination;
  Transport message;

  // Fails unless the quote, which ends at `end` or before, is of a packet from the error's destination.
  static std::optional<Subject> of(const IpPacket& ip, const uint8_t* end, uint8_t shim_protocol);

  uint16_t port() const;
  // The object's fields must be filled in, and `message` must be cut to the bytes that they say are covered.
  Block mac(Cmac& cmac, const AsHostKey& key, const IpPacket& ip) const;
};

// Drops an arriving frame that claims one of the router's own addresses.
void screen(const std::vector<Address>& local, Frame& frame);

// Each of these two serves one thread at a time. Frames carry the Unix time.
class ErrorSigner {
 public:
  ErrorSigner(std::vector<Address> local, uint8_t shim_protocol, uint16_t nonce)
      : local_(std::move(local)), shim_protocol_(shim_protocol), nonce_(nonce) {}

  void run(const HostView& view, Frame& frame, size_t cause, std::vector<NewFrame>& made);

 private:
  bool sign(const HostView& view, uint64_t now, IpPacket ip);

  std::vector<Address> local_;
  uint8_t shim_protocol_;
  uint16_t nonce_;
  std::unique_ptr<Cmac> cmac_ = Cmac::make(AesKernel::fastest);
};

class ErrorChecker {
 public:
  ErrorChecker(PrefixSet signers, std::vector<Address> public_addresses, uint8_t shim_protocol,
               Freshness& seen)
      : signers_(std::move(signers)),
        public_addresses_(std::move(public_addresses)),
        shim_protocol_(shim_protocol),
        seen_(seen) {}

  // Errors that are let in unverified go aside.
  void run(const HostView& view, Frame& frame);

 private:
  Reason check(const HostView& view, uint64_t now, const IpPacket& ip);

  PrefixSet signers_;
  std::vector<Address> public_addresses_;
  uint8_t shim_protocol_;
  Freshness& seen_;
  std::unique_ptr<Cmac> cmac_ = Cmac::make(AesKernel::fastest);
};

}  // namespace passgate::piskes
