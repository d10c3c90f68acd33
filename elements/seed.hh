// The SEED argument, which fixes an element's secret so that a run can be repeated.
#pragma once

#include <click/config.h>
#include <click/element.hh>

#include "arguments.hh"
#include "core/crypto/ciphers.hh"
#include "core/net/bytes.hh"

CLICK_DECLS

class Seed {
 public:
  // Call it before the arguments are read, since Click takes them out of `conf`.
  void note_arguments(const Vector<String>& conf) {
    for (const String& argument : conf) {
      passgate::Words words = passgate::split(to_view(argument));
      bool is_seed = !words.empty() && words[0].substr(0, 4) == "SEED";
      shown_.append(shown_.empty() ? "" : ", ").append(is_seed ? "SEED hidden" : to_view(argument));
    }
  }

  static auto arg() {
    return TextArg{[](std::string_view word) {
      passgate::Block secret{};
      passgate::store64(secret.data(), passgate::parse_number(word, 0, UINT64_MAX, "a seed"));
      return secret;
    }};
  }

  // Replaces the handler that would show it.
  void hide_in(Element* element) {
    element->add_read_handler(
        "config", [](Element*, void* seed) { return to_click(static_cast<Seed*>(seed)->shown_); }, this);
  }

 private:
  std::string shown_;
};

CLICK_ENDDECLS
