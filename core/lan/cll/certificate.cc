#include "core/lan/cll/certificate.hh"

#include "core/text.hh"
#include "core/time.hh"

namespace passgate::cll {
namespace {

// Later times all mean "never", and leave room to add to them.
uint64_t nanoseconds(const uint8_t* seconds) {
  return std::min(load64(seconds), uint64_t{1} << 33) * kSecond;
}

// A pool bounds only IPv4. Were a lease's IPv6 address free, a DHCP server could name the router's.
bool has_no_foreign_ipv6(const Certificate& lease) {
  Address address = lease.ipv6();
  return address.low == interface_id_of(lease.mac()) || (address.high == 0 && address.low == 0);
}

bool may_lease(const Certificate& server, const Certificate& lease) {
  return server.flags() & Certificate::kDhcpServer && lease.flags() == Certificate::kLease &&
         has_no_foreign_ipv6(lease) && lease.ipv4() >= load32(&server.bytes[Certificate::kPoolFirst]) &&
         lease.ipv4() <= load32(&server.bytes[Certificate::kPoolLast]) && lease.end() <= server.end();
}

// No message quotes the file, which may be a key given in the wrong place.
std::string_view hex_of(std::string_view text, const std::string& what) {
  Words words = split(text);
  if (words.empty() || words[0] != "passgate-cll-" + what) throw InputError("it is not a CLL " + what);
  if (words.size() < 3) throw InputError("it is damaged");
  if (words[1] != "1")
    throw InputError("it has version " + quoted(words[1]) + ", which this release cannot read");
  if (words.size() != 3) throw InputError("it is damaged");
  return words[2];
}

Key parse_key(std::string_view text, const std::string& what) {
  Key key;
  if (!parse_hex(hex_of(text, what), key.data(), key.size())) throw InputError("it is damaged");
  return key;
}

}  // namespace

uint64_t Certificate::begin() const { return nanoseconds(&bytes[kBegin]); }
uint64_t Certificate::end() const { return nanoseconds(&bytes[kEnd]); }

bool Certificate::is_sound() const {
  return bytes[0] == kVersion && !(flags() & ~(kRouter | kDhcpServer | kLease)) && mac() != 0 &&
         !is_group(mac());
}

bool Certificate::is_signed_by(const Key& issuer) const {
  return verify(issuer, {kCertificateLabel, piece(bytes.data(), kSignature)}, &bytes[kSignature]);
}

bool Authority::issued(const Certificate& certificate) const {
  return certificate.is_sound() && !(certificate.flags() & Certificate::kLease) &&
         certificate.is_signed_by(key_);
}

bool Authority::vouches_for(const Credential& credential) {
  Certificate subject = subject_of(credential);
  if (credential.size() == kCertificateSize) return issued(subject);

  Certificate server{array_at<kCertificateSize>(&credential[kCertificateSize])};
  if (!subject.is_sound() || !may_lease(server, subject)) return false;
  if (!server_ || server_->bytes != server.bytes) {
    if (!issued(server)) return false;
    server_ = server;
  }
  return subject.is_signed_by(server.key());
}

Key parse_authority(std::string_view text) { return parse_key(text, "authority"); }

SigningKey parse_signing_key(std::string_view text) {
  Key seed = parse_key(text, "key");
  SigningKey key(seed);
  wipe(seed.data(), seed.size());
  return key;
}

Credential parse_credential(std::string_view text) {
  std::string_view hex = hex_of(text, "certificate");
  Credential credential(hex.size() > 2 * kCertificateSize ? 2 * kCertificateSize : kCertificateSize);
  if (!parse_hex(hex, credential.data(), credential.size())) throw InputError("it is damaged");
  return credential;
}

std::string credential_text(const Credential& credential) {
  constexpr std::string_view kDigits = "0123456789abcdef";
  std::string text = "passgate-cll-certificate 1 ";
  for (uint8_t byte : credential) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
  return text + '\n';
}

}  // namespace passgate::cll
