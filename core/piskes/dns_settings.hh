// The arguments of the DNS guard. docs/dns-guard.md explains each.
#pragma once

#include <optional>

#include "core/net/address.hh"
#include "core/piskes/freshness.hh"

namespace passgate::piskes::dns {

struct Settings {
  uint16_t port = 53;
  std::optional<PrefixSet> servers;  // every address, without it
  uint32_t mtu = 1500;

  // The defences.
  bool verify = true;
  bool cover_message = true;  // or only what the paper's MAC covers
  bool check_origins = true;
  bool suppress_replays = true;
  bool limit = true;

  Freshness::Settings freshness;
  std::optional<uint64_t> hold = 0;  // after the start, the time for which timestamps are still too early
  uint32_t pending = 1 << 16;

  // For queries that are not authentic. The rates are for each network, in a second.
  PrefixSet exempt;
  uint32_t pass_rate = 0;
  uint32_t reply_rate = 100;
  uint32_t slip = 2;

  bool guards(const Address& address) const { return !servers || servers->contains(address); }
};

}  // namespace passgate::piskes::dns
