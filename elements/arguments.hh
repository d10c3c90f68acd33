// Parsers for Click's Args, over the core's own, so that a word means the same in a config and in a table.
#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/error.hh>
#include <click/element.hh>
#include <click/string.hh>

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "core/text.hh"

CLICK_DECLS

inline std::string_view to_view(const String& text) {
  return {text.data(), static_cast<size_t>(text.length())};
}
inline String to_click(std::string_view text) { return {text.data(), static_cast<int>(text.size())}; }

template <typename Number>
String number_text(Number number) {
  return to_click(std::to_string(number));
}

// Runs `action`, and turns what it throws into a Click error that starts with `context`. Click would not
// catch it.
template <typename Action>
int attempt(ErrorHandler* errh, Action action, const std::string& context = "") {
  try {
    action();
    return 0;
  } catch (const std::bad_alloc&) {
    return errh->error("%sthere is too little memory", context.c_str());
  } catch (const std::runtime_error& error) {
    return errh->error("%s%s", context.c_str(), error.what());
  }
}

// The element that another one names as its first argument, or null after an error.
template <typename State>
State* read_state_arg(Args& args, const char* class_name) {
  Element* element = nullptr;
  args.read_mp("STATE", ElementCastArg(class_name), element).execute();
  return static_cast<State*>(element);
}

// Unquotes an argument and hands it to `convert`, which throws InputError if it is wrong.
template <typename Convert>
struct TextArg {
  Convert convert;

  template <typename T>
  bool parse(const String& argument, T& result, const ArgContext& context) {
    String text;
    if (!StringArg().parse(argument, text)) text = argument;  // several words, without quotes
    try {
      result = convert(to_view(text));
      return true;
    } catch (const passgate::InputError& error) {
      context.error("%s", error.what());
      return false;
    }
  }
};
template <typename Convert>
TextArg(Convert) -> TextArg<Convert>;

// Words separated by spaces, into a std::vector.
template <typename Convert>
auto list_arg(Convert convert) {
  return TextArg{[convert](std::string_view text) {
    std::vector<decltype(convert(text))> items;
    for (std::string_view word : passgate::split(text)) items.push_back(convert(word));
    return items;
  }};
}

inline auto number_arg(uint32_t low, uint32_t high, const char* what) {
  return TextArg{[=](std::string_view word) { return passgate::parse_number(word, low, high, what); }};
}

inline auto mtu_arg() { return number_arg(576, 65535, "an MTU"); }

// One of a few words, each with its value.
template <typename T>
auto choice_arg(std::vector<std::pair<std::string_view, T>> choices) {
  return TextArg{[choices = std::move(choices)](std::string_view word) {
    std::string names;
    for (const auto& [name, value] : choices) {
      if (name == word) return value;
      names.append(names.empty() ? "" : ", ").append(name);
    }
    throw passgate::InputError(passgate::quoted(word) + " is not one of: " + names);
  }};
}

CLICK_ENDDECLS
