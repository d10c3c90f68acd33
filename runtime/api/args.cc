#include <click/args.hh>
#include <algorithm>
#include <charconv>
#include <cmath>
#include <map>

#include "runtime/language/text.hh"
#include "runtime/router.hh"

namespace {

using Units = std::map<std::string_view, double>;

// Reads a decimal number with one of the units, and gives it multiplied by the unit's value and by `scale`.
bool parse_quantity(std::string_view text, const Units& units, double scale, uint32_t& result) {
  std::string_view digits = text.substr(0, text.find_first_not_of("0123456789."));
  auto unit = units.find(engine::trim(text.substr(digits.size())));
  double number = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), number);
  if (unit == units.end() || error != std::errc() || end != digits.end()) return false;
  number = std::round(number * unit->second * scale);
  if (number > UINT32_MAX) return false;
  result = static_cast<uint32_t>(number);
  return true;
}

bool refuse(const ArgContext& context, const char* expected) {
  context.error("expected %s", expected);
  return false;
}

}  // namespace

void ArgContext::error(const char* format, ...) const {
  failed_ = true;
  if (!errh_) return;
  va_list values;
  va_start(values, format);
  errh_->verror(keyword_ ? std::string(keyword_) + ": " : "", format, values);
  va_end(values);
}

bool AnyArg::parse(const String& text, String& result, const ArgContext&) {
  result = text;
  return true;
}

bool StringArg::parse(const String& text, String& result, const ArgContext& context) {
  std::optional<std::string> word = engine::unquote(text.str());
  if (!word) return refuse(context, "one word, or a string in quotes");
  result = *word;
  return true;
}

bool WordArg::parse(const String& text, String& result, const ArgContext& context) {
  std::string word = engine::unquote(text.str()).value_or("");
  auto plain = [](char c) { return c > ' ' && c <= '~' && c != '"' && c != '\'' && c != ','; };
  if (word.empty() || !std::all_of(word.begin(), word.end(), plain)) return refuse(context, "a word");
  result = word;
  return true;
}

bool FilenameArg::parse(const String& text, String& result, const ArgContext& context) {
  std::string name = engine::unquote(text.str()).value_or("");
  // Click gives these two a meaning of their own: a home directory, and a standard stream.
  if (name.empty() || name[0] == '~' || name == "-") return refuse(context, "the path of a file");
  result = name;
  return true;
}

bool BoolArg::parse(const String& text, bool& result, const ArgContext& context) {
  bool yes = text == "true" || text == "yes" || text == "1";
  if (!yes && text != "false" && text != "no" && text != "0") return refuse(context, "true or false");
  result = yes;
  return true;
}

std::optional<uint64_t> IntArg::parse_up_to(const String& text, uint64_t limit, const ArgContext& context) {
  std::string_view digits = text.str();
  int base = digits.substr(0, 2) == "0x" ? 16 : digits.substr(0, 1) == "0" ? 8 : 10;
  if (base == 16) digits.remove_prefix(2);
  uint64_t value = 0;
  auto [end, error] = std::from_chars(digits.begin(), digits.end(), value, base);
  if (error == std::errc() && end == digits.end() && value <= limit) return value;
  context.error("expected a number from 0 to %s", std::to_string(limit).c_str());
  return std::nullopt;
}

bool SecondsArg::parse(const String& text, uint32_t& result, const ArgContext& context) const {
  static const Units units = {{"", 1},      {"s", 1},       {"sec", 1},  {"ms", 1e-3}, {"msec", 1e-3},
                              {"us", 1e-6}, {"usec", 1e-6}, {"min", 60}, {"h", 3600}};
  return parse_quantity(text.str(), units, std::pow(10, digits_), result) ||
         refuse(context, "a time such as 20ms");
}

bool BandwidthArg::parse(const String& text, uint32_t& result, const ArgContext& context) {
  static const Units bits = {{"bps", 1}, {"kbps", 1e3}, {"Kbps", 1e3}, {"Mbps", 1e6}, {"Gbps", 1e9},
                             {"Bps", 8}, {"kBps", 8e3}, {"KBps", 8e3}, {"MBps", 8e6}, {"GBps", 8e9}};
  return parse_quantity(text.str(), bits, 1.0 / 8, result) ||
         refuse(context, "a rate such as 10Mbps, of at most 34Gbps");
}

void* ElementCastArg::find(const String& text, const ArgContext& context) const {
  const Element* from = context.context();
  Element* element = from->router()->find(text.str(), from->name().str());
  void* found = element ? element->cast(type_) : nullptr;
  if (!found) context.error("'%s' does not name a %s element", text.c_str(), type_);
  return found;
}

Args::Args(const Vector<String>& conf, const Element* element, ErrorHandler* errh)
    : ArgContext(element, errh) {
  for (const String& text : conf) arguments_.push_back({text.str()});
}

std::optional<String> Args::take(const char* keyword, int flags) {
  keyword_ = keyword;
  // Positional arguments come first, so none can follow one that was read by its keyword.
  auto next = std::find_if(arguments_.begin(), arguments_.end(), [](const Argument& argument) {
    return argument.state != Argument::read_by_position;
  });
  std::optional<String> value;
  for (Argument& argument : arguments_) {
    auto [word, rest] = engine::split_keyword(argument.text);
    if (argument.state != Argument::unread || word != keyword) continue;
    argument.state = Argument::read_by_keyword;
    value = std::string(rest);  // the last one wins
  }
  if ((flags & kPositional) && next != arguments_.end() && next->state == Argument::unread) {
    // "10 Mbps" looks as if it had a keyword, but a mandatory argument can be nothing else.
    if (engine::split_keyword(next->text).first.empty() || (!value && (flags & kMandatory))) {
      next->state = Argument::read_by_position;
      if (!value) value = next->text;
    }
  }
  if (!value && (flags & kMandatory)) error("required argument missing");
  given_ = value.has_value();
  return value;
}

int Args::complete() {
  keyword_ = nullptr;
  for (const Argument& argument : arguments_) {
    if (argument.state != Argument::unread) continue;
    std::string keyword(engine::split_keyword(argument.text).first);
    if (keyword.empty()) {
      error("too many arguments");
    } else {
      error("%s: unknown argument", keyword.c_str());
    }
  }
  return execute();
}
