// The part of the guard that stores nothing: it parses a batch, derives each query's key from the secret
// value, and checks its MAC.
#pragma once

#include "core/piskes/dns_parser.hh"
#include "core/piskes/state.hh"

namespace passgate::piskes::dns {

// The well-formed queries of a batch.
struct Queries {
  Query keyed[kMaxBatch];  // with the reason dns_verified, dns_bad_mac or dns_no_secret
  KeyLanes::Blocks keys;   // theirs
  size_t keyed_count;

  Query legacy[kMaxBatch];  // without the option
  size_t legacy_count;
};

// Concludes every frame, and changes none.
void verify(const Settings& settings, const View& view, const KeyLanes& lanes, Frame* frames, size_t count,
            Queries& queries);

// The input of the paper's MAC: the DNS header, and the option from its length on. `whole` is the usual
// input, which ends before the MAC in a query and after it in a response.
using HeaderInput = std::array<uint8_t, header::kSize + option::kSize - option::kLength>;
KeyLanes::Message header_input(const Message& message, KeyLanes::Message whole, HeaderInput& room);

}  // namespace passgate::piskes::dns
