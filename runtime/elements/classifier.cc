#include <algorithm>
#include <cctype>
#include <charconv>
#include <sstream>

#include "runtime/elements/standard.hh"

namespace engine {
namespace {

// "OFFSET/VALUE[%MASK]", in which a ? stands for any hexadecimal digit. Negation is left out, because what
// it means for a short packet depends on Click's optimiser.
class Clause {
 public:
  static std::optional<Clause> parse(std::string_view text) {
    Clause clause;
    auto [slash, error] = std::from_chars(text.begin(), text.end(), clause.offset_);
    if (error != std::errc() || slash == text.end() || *slash != '/' || clause.offset_ > INT16_MAX)
      return std::nullopt;
    text.remove_prefix(slash + 1 - text.begin());

    std::string_view value = text.substr(0, text.find('%'));
    std::string mask =
        value == text ? std::string(value.size(), 'f') : std::string(text.substr(value.size() + 1));
    if (value.empty() || value.size() % 2 || mask.size() != value.size()) return std::nullopt;
    clause.bytes_.resize(value.size() / 2);
    for (size_t i = 0; i < value.size(); i++) {
      int digit = value[i] == '?' ? 0 : hex_digit(value[i]);
      int bits = hex_digit(mask[i]);
      if (digit < 0 || bits < 0) return std::nullopt;
      if (value[i] == '?') bits = 0;
      Byte& byte = clause.bytes_[i / 2];
      byte.value = byte.value << 4 | (digit & bits);
      byte.mask = byte.mask << 4 | bits;
    }
    // Bytes that are not looked at need not be in the packet.
    while (!clause.bytes_.empty() && clause.bytes_.back().mask == 0) clause.bytes_.pop_back();
    if (clause.bytes_.empty()) return std::nullopt;
    return clause;
  }

  bool matches(const Packet* packet) const {
    bool equal = offset_ + bytes_.size() <= packet->length();
    for (size_t i = 0; equal && i < bytes_.size(); i++) {
      equal = (packet->data()[offset_ + i] & bytes_[i].mask) == bytes_[i].value;
    }
    return equal;
  }

  bool contradicts(const Clause& other) const {
    size_t end = std::min(offset_ + bytes_.size(), other.offset_ + other.bytes_.size());
    for (size_t at = std::max(offset_, other.offset_); at < end; at++) {
      const Byte& ours = bytes_[at - offset_];
      const Byte& theirs = other.bytes_[at - other.offset_];
      if ((ours.value ^ theirs.value) & ours.mask & theirs.mask) return true;
    }
    return false;
  }

 private:
  struct Byte {
    uint8_t value = 0;
    uint8_t mask = 0;
  };

  static int hex_digit(char c) {
    size_t digit = std::string_view("0123456789abcdef").find(std::tolower(static_cast<unsigned char>(c)));
    return digit == std::string_view::npos ? -1 : static_cast<int>(digit);
  }

  size_t offset_ = 0;
  std::vector<Byte> bytes_;
};

}  // namespace

// Classifier(PATTERN, ...): sends each packet to the output of the first pattern whose clauses all match, and
// discards it if there is none. The pattern "-" matches everything.
class Classifier : public StandardElement {
 public:
  const char* class_name() const override { return "Classifier"; }
  const char* port_count() const override { return "1/1-"; }
  const char* processing() const override { return PUSH; }

  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    if (conf.size() != noutputs()) return errh->error("need %d arguments, one per output port", noutputs());
    for (const String& text : conf) {
      Pattern& pattern = patterns_.emplace_back();
      if (text.empty()) return errh->error("a pattern is empty");
      if (text == "-") continue;
      std::istringstream words(text.str());
      for (std::string word; words >> word;) {
        std::optional<Clause> clause = Clause::parse(word);
        if (!clause) return errh->error("pattern '%s': expected OFFSET/HEX[%%MASK]", word.c_str());
        // Click crashes on some such patterns.
        for (const Clause& earlier : pattern) {
          if (earlier.contradicts(*clause)) return errh->error("pattern '%s' can never match", text.c_str());
        }
        pattern.push_back(*clause);
      }
    }
    return 0;
  }

  void push_batch(int, PacketBatch* batch) override {
    sort_batch(batch, [this](const Packet* packet) {
      auto holds = [packet](const Clause& clause) { return clause.matches(packet); };
      int port = 0;
      while (port < noutputs() && !std::all_of(patterns_[port].begin(), patterns_[port].end(), holds)) port++;
      return port;
    });
  }

 private:
  using Pattern = std::vector<Clause>;
  std::vector<Pattern> patterns_;
};

EXPORT_ELEMENT(Classifier)

}  // namespace engine
