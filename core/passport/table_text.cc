#include "core/passport/table_text.hh"

#include <algorithm>

#include "core/net/upper_layer.hh"
#include "core/script.hh"

namespace passgate::passport {
namespace {

// More than a BGP message can carry.
constexpr size_t kMaxPathLength = 16384;

void check_set(std::string_view word) {
  Words members = split(word.substr(1, word.size() - 2), ",");
  if (word.back() != '}' || members.empty())
    throw InputError(quoted(word) + " is not an AS_SET such as {1,2}");
  std::for_each(members.begin(), members.end(), parse_asn);
}

void set_property(Peer& peer, std::string_view word) {
  auto [name, value] = split_property(word);
  if (word == "confirmed") {
    peer.confirmed = true;
  } else if (name == "parity") {
    peer.parity = parse_number(value, 0, 1, "a parity");
  } else if (name == "endpoint") {
    Address address = Address::parse(value);
    if (!address.routable()) throw InputError("endpoint " + quoted(value) + " is not routable");
    if (peer.endpoints[address.v6].routable()) throw InputError("a peer has one endpoint per family");
    peer.endpoints[address.v6] = address;
  } else if (name == "stamp0" || name == "stamp1") {
    peer.keys[stamp_place(name[5] - '0')] = parse_key(name, value);
  } else if (name == "verify00" || name == "verify01" || name == "verify10" || name == "verify11") {
    peer.keys[verify_place(name[6] - '0', name[7] - '0')] = parse_key(name, value);
  } else {
    throw InputError(quoted(name) + " is not a property of a peer");
  }
}

}  // namespace

Asn parse_asn(std::string_view word) { return parse_number(word, 1, UINT32_MAX, "an AS number"); }

uint8_t parse_shim_protocol(std::string_view word) {
  uint8_t number = parse_number(word, 1, 255, "an IP protocol");
  using namespace protocol;
  constexpr uint8_t kTaken[] = {kIcmp, kIpv4, kTcp, kUdp, kIpv6, kIcmpv6, kNone};
  if (is_ipv6_extension(number) || std::count(std::begin(kTaken), std::end(kTaken), number))
    throw InputError("IP protocol " + std::to_string(number) + " has another use");
  return number;
}

Route parse_route(Words words, Asn own) {
  Route route;
  route.shared = !words.empty() && words.back() == "shared";
  if (route.shared) words.pop_back();
  if (words.empty()) throw InputError("a route needs an AS path, or 'local'");
  if (words.size() > kMaxPathLength) throw InputError("the AS path is longer than BGP allows");
  if (words.size() == 1 && words[0] == "local") {
    route.origin = own;
    return route;
  }

  // Each AS is the origin until something else follows it.
  for (std::string_view word : words) {
    bool is_set = word.front() == '{';
    if (is_set) check_set(word);
    Asn as = is_set ? kNoAs : parse_asn(word);
    if (route.origin != kNoAs && as != route.origin && !route.has_set) route.transit.push_back(route.origin);
    route.origin = as;
    route.has_set |= is_set;
  }
  return route;
}

std::string describe(const Route& route, Asn own) {
  if (!route.exists()) return "none";
  std::string text;
  for (Asn as : route.transit) text += std::to_string(as) + " ";
  if (route.has_set) text += "{} ";
  if (route.origin != kNoAs)
    text += route.origin == own && text.empty() ? "local " : std::to_string(route.origin) + " ";
  if (route.shared) text += "shared ";
  text.pop_back();
  return text;
}

Peer parse_peer(const Words& words) {
  if (words.empty()) throw InputError("a peer needs an AS number");
  Peer peer(parse_asn(words[0]));
  std::for_each(words.begin() + 1, words.end(), [&](std::string_view word) { set_property(peer, word); });
  return peer;
}

}  // namespace passgate::passport
