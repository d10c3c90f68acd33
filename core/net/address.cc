#include "core/net/address.hh"

#include <arpa/inet.h>

#include <algorithm>
#include <string>

#include "core/text.hh"

namespace passgate {
namespace {

uint64_t leading_ones(unsigned count) { return count == 0 ? 0 : ~uint64_t{0} << (64 - std::min(count, 64U)); }

bool starts_after(const Address& address, const Prefix& prefix) { return address < prefix.base; }

}  // namespace

Address Address::parse(std::string_view text) {
  bool v6 = text.find(':') != std::string_view::npos;
  uint8_t bytes[16];
  if (text.find('\0') != std::string_view::npos ||
      inet_pton(v6 ? AF_INET6 : AF_INET, std::string(text).c_str(), bytes) != 1) {
    throw InputError(quoted(text) + " is not an IP address");
  }
  return load(bytes, v6);
}

Address Address::masked(unsigned length) const {
  return {high & leading_ones(length), low & leading_ones(length > 64 ? length - 64 : 0), v6};
}

InterfaceAddress InterfaceAddress::parse(std::string_view text) {
  size_t slash = text.find('/');
  if (slash == std::string_view::npos) throw InputError(quoted(text) + " is not of the form ADDRESS/LENGTH");
  Address address = Address::parse(text.substr(0, slash));
  uint8_t length = parse_number(text.substr(slash + 1), 0, address.bits(), "a prefix length");
  return {address, {address.masked(length), length}};
}

Prefix Prefix::parse(std::string_view text) {
  InterfaceAddress parsed = InterfaceAddress::parse(text);
  if (parsed.address != parsed.subnet.base) throw InputError(quoted(text) + " has bits set past its length");
  return parsed.subnet;
}

std::string Prefix::to_string() const {
  uint8_t bytes[16];
  char text[INET6_ADDRSTRLEN];
  base.store(bytes);
  return inet_ntop(base.v6 ? AF_INET6 : AF_INET, bytes, text, sizeof text) + ("/" + std::to_string(length));
}

std::optional<uint64_t> parse_ethernet(std::string_view text) {
  Words octets = split(text, ":-");
  if (octets.size() != 6) return std::nullopt;
  uint64_t number = 0;
  for (std::string_view octet : octets) {
    uint8_t byte = 0;
    if (!parse_hex(octet, &byte, 1)) return std::nullopt;
    number = number << 8 | byte;
  }
  return number;
}

void PrefixSet::add(const Prefix& prefix) {
  auto after = std::upper_bound(prefixes_.begin(), prefixes_.end(), prefix.base, starts_after);
  if (after != prefixes_.begin() && (after - 1)->contains(prefix.base)) {
    if ((after - 1)->length <= prefix.length) return;
    --after;
  }
  auto covered = [&](const Prefix& held) { return prefix.contains(held.base); };
  prefixes_.insert(prefixes_.erase(after, std::find_if_not(after, prefixes_.end(), covered)), prefix);
}

bool PrefixSet::search(const Address& address) const {
  auto after = std::upper_bound(prefixes_.begin(), prefixes_.end(), address, starts_after);
  return after != prefixes_.begin() && (after - 1)->contains(address);
}

}  // namespace passgate
