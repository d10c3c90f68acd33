// The words of the route and key languages of docs/elements.md.
#pragma once

#include <string>

#include "core/passport/key_table.hh"
#include "core/text.hh"

namespace passgate::passport {

Asn parse_asn(std::string_view word);

// Any IP protocol that has no meaning of its own to a parser or a guard.
uint8_t parse_shim_protocol(std::string_view word);

// A path with its flags, or `local`, which stands for `own`.
Route parse_route(Words words, Asn own);
std::string describe(const Route& route, Asn own);

// An AS number, and its keys and other properties.
Peer parse_peer(const Words& words);

}  // namespace passgate::passport
