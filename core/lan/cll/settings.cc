#include "core/lan/cll/settings.hh"

#include <cstdio>
#include <map>

#include "core/script.hh"

namespace passgate::cll {
namespace {

constexpr size_t kMostLegacyHosts = 256;

Mac parse_mac(std::string_view text) {
  Mac mac = parse_ethernet(text).value_or(0);
  if (mac == 0 || is_group(mac)) throw InputError(quoted(text) + " is not a host's MAC address");
  return mac;
}

LegacyHost parse_legacy_host(std::string_view word) {
  auto [address, mac] = split_property(word);
  if (mac.empty()) throw InputError(quoted(word) + " is not ADDRESS=MAC");
  size_t slash = address.find('/');
  LegacyHost host{parse_ipv4(address.substr(0, slash)), parse_mac(mac), {}};
  if (slash != std::string_view::npos) host.subnet = InterfaceAddress::parse(address).subnet;
  return host;
}

}  // namespace

Defences Defences::without(std::string_view names) {
  Defences on;
  const std::map<std::string_view, bool*> switches = {
      {"signatures", &on.signatures}, {"expiry", &on.expiry}, {"tags", &on.tags},  {"replay", &on.replay},
      {"addresses", &on.addresses},   {"dhcp", &on.dhcp},     {"plain", &on.plain}};
  for (std::string_view name : split(names)) {
    auto found = switches.find(name);
    if (found == switches.end()) {
      std::string known;
      for (const auto& entry : switches) known.append(known.empty() ? "" : ", ").append(entry.first);
      throw InputError(quoted(name) + " is not one of: " + known);
    }
    *found->second = false;
  }
  return on;
}

std::vector<LegacyHost> LegacyHost::parse_list(std::string_view text) {
  std::vector<LegacyHost> hosts;
  for (std::string_view word : split(text)) {
    check_room(hosts.size(), kMostLegacyHosts, "legacy hosts");
    LegacyHost host = parse_legacy_host(word);
    for (const LegacyHost& other : hosts) {
      if (other.address == host.address || other.mac == host.mac) {
        throw InputError(quoted(word) + " repeats an address");
      }
    }
    hosts.push_back(host);
  }
  return hosts;
}

Ipv4 parse_ipv4(std::string_view text) {
  Address address = Address::parse(text);
  if (address.v6 || !(address.routable() || address.link_local())) {
    throw InputError(quoted(text) + " is not a host's IPv4 address");
  }
  return ipv4_of(address);
}

std::string ipv4_text(Ipv4 address) {
  std::string prefix = Prefix{address_of(address), 32}.to_string();
  return prefix.substr(0, prefix.find('/'));
}

std::string mac_text(Mac mac) {
  uint8_t b[kEthernetAddressSize];
  store_mac(b, mac);
  char text[sizeof "00:00:00:00:00:00"];
  std::snprintf(text, sizeof text, "%02x:%02x:%02x:%02x:%02x:%02x", b[0], b[1], b[2], b[3], b[4], b[5]);
  return text;
}

}  // namespace passgate::cll
