#include "core/fpac/table_text.hh"

#include <algorithm>

#include "core/script.hh"

namespace passgate::fpac {
namespace {

constexpr uint64_t kMaxRate = 1'000'000'000'000;
constexpr uint64_t kLeastDefaultBurst = 3000;

// What a declaration has no field for, or no way to tell from its default.
struct Given {
  bool destination = false;
  bool open = false;
};

void set_property(Declaration& declaration, Given& given, std::string_view word) {
  auto [name, value] = split_property(word);
  if (word == "open") {
    given.open = true;
  } else if (word == "attached") {
    declaration.scheme.attached = true;
  } else if (name == "to") {
    declaration.destination = Prefix::parse(value);
    given.destination = true;
  } else if (name == "rate") {
    declaration.rate = parse_number(value, 1, kMaxRate, "a rate in bits per second");
  } else if (name == "burst") {
    declaration.burst = parse_number(value, 1, UINT32_MAX, "a burst in bytes");
  } else if (name == "secret0" || name == "secret1") {
    declaration.secrets[name.back() - '0'] = parse_key(name, value);
  } else if (name == "profile") {
    if (value != "aes" && value != "blowfish")
      throw InputError(quoted(value) + " is not 'aes' or 'blowfish'");
    declaration.scheme.profile = value == "aes" ? Profile::aes : Profile::blowfish;
  } else if (name == "senders") {
    declaration.scheme.senders = parse_number(value, 1, Scheme::kMaxSenders, "a number of senders");
  } else if (name == "send") {
    declaration.send_epoch = parse_number(value, 0, 1, "an epoch");
  } else if (name == "tag") {
    declaration.tag = parse_number(value, 0, Scheme::kMaxSenders - 1, "a tag");
  } else if (name == "count") {
    declaration.least_count = parse_number(value, 0, UINT64_MAX, "a count");
  } else {
    throw InputError(quoted(name) + " is not a property of a reservation");
  }
}

void require(bool holds, const char* otherwise) {
  if (!holds) throw InputError(otherwise);
}

}  // namespace

Name parse_name(const Words& words) {
  require(words.size() >= 2, "a reservation needs a source prefix and a number");
  return {Prefix::parse(words[0]),
          static_cast<uint16_t>(parse_number(words[1], 0, Code::kMaxNumber, "a reservation's number"))};
}

Declaration parse_declaration(const Words& words) {
  Declaration declaration;
  Given given;
  declaration.name = parse_name(words);
  std::for_each(words.begin() + 2, words.end(),
                [&](std::string_view word) { set_property(declaration, given, word); });

  require(given.destination && declaration.rate, "a reservation needs 'to' and 'rate'");
  require(declaration.destination.base.v6 == declaration.name.source.base.v6,
          "the source and 'to' differ in family");
  require(given.open == declaration.open(), "a reservation has either a secret or the word 'open'");
  // A code does not cover its epoch, so it would pass once under each.
  require(declaration.open() || declaration.secrets[0] != declaration.secrets[1],
          "the two epochs need different secrets");
  require(!declaration.send_epoch || declaration.secrets[*declaration.send_epoch],
          "'send' names an epoch without a secret");
  require(declaration.tag < declaration.scheme.senders, "'tag' must be less than 'senders'");
  if (!declaration.burst)
    declaration.burst = std::clamp<uint64_t>(declaration.rate / 80, kLeastDefaultBurst, UINT32_MAX);
  return declaration;
}

}  // namespace passgate::fpac
