// Certificates, which bind a key to a MAC and its IP addresses, and the files that hold them.
#pragma once

#include <string>

#include "core/lan/cll/crypto.hh"
#include "core/lan/cll/wire.hh"

namespace passgate::cll {

inline constexpr Piece kCertificateLabel = "passgate cll 1 certificate";

struct Certificate {
  static constexpr uint8_t kRouter = 1, kDhcpServer = 2, kLease = 4;
  static constexpr size_t kFlags = 1, kMac = 2, kIpv4 = 8, kPoolFirst = 12, kPoolLast = 16, kBegin = 20,
                          kEnd = 28, kIpv6 = 36, kKey = 52, kSignature = 84;

  std::array<uint8_t, kCertificateSize> bytes;

  uint8_t flags() const { return bytes[kFlags]; }
  Mac mac() const { return ethernet_number(&bytes[kMac]); }
  Ipv4 ipv4() const { return load32(&bytes[kIpv4]); }
  Address ipv6() const { return Address::load(&bytes[kIpv6], true); }
  Key key() const { return array_at<32>(&bytes[kKey]); }
  // In Unix nanoseconds.
  uint64_t begin() const;
  uint64_t end() const;

  bool is_sound() const;
  bool is_signed_by(const Key& issuer) const;
};

// A host's certificate, and after a lease that of the DHCP server that issued it.
using Credential = Bytes;

inline Certificate subject_of(const Credential& credential) {
  return {array_at<kCertificateSize>(credential.data())};
}

class Authority {
 public:
  explicit Authority(const Key& key) : key_(key) {}

  // Whether the credential comes from this authority, whatever the time.
  bool vouches_for(const Credential& credential);

 private:
  bool issued(const Certificate& certificate) const;

  Key key_;
  std::optional<Certificate> server_;  // the last DHCP server that was verified: most LANs have one
};

// The contents of the files. These throw InputError.
Key parse_authority(std::string_view text);
SigningKey parse_signing_key(std::string_view text);
Credential parse_credential(std::string_view text);
std::string credential_text(const Credential& credential);

}  // namespace passgate::cll
