#pragma once

#include <click/error.hh>
#include <click/string.hh>
#include <click/vector.hh>
#include <cstdint>
#include <limits>
#include <optional>
#include <type_traits>

class Element;

// What a parser knows of the argument in hand.
class ArgContext {
 public:
  explicit ArgContext(const Element* element = nullptr, ErrorHandler* errh = nullptr)
      : element_(element), errh_(errh) {}
  const Element* context() const { return element_; }
  ErrorHandler* errh() const { return errh_; }
  void error(const char* format, ...) const __attribute__((format(printf, 2, 3)));

 protected:
  const Element* element_;
  ErrorHandler* errh_;
  const char* keyword_ = nullptr;
  mutable bool failed_ = false;
};

// The text as it stands.
struct AnyArg {
  static bool parse(const String& text, String& result, const ArgContext& = ArgContext());
};

// One word, which may be quoted.
struct StringArg {
  static bool parse(const String& text, String& result, const ArgContext& = ArgContext());
};

// A string without spaces, quotes or commas.
struct WordArg {
  static bool parse(const String& text, String& result, const ArgContext& = ArgContext());
};

struct FilenameArg {
  static bool parse(const String& text, String& result, const ArgContext& = ArgContext());
};

struct BoolArg {
  static bool parse(const String& text, bool& result, const ArgContext& = ArgContext());
};

// Decimal, octal or hexadecimal. No element here takes a negative number.
struct IntArg {
  template <typename T>
  static bool parse(const String& text, T& result, const ArgContext& context = ArgContext()) {
    std::optional<uint64_t> value = parse_up_to(text, std::numeric_limits<T>::max(), context);
    if (value) result = static_cast<T>(*value);
    return value.has_value();
  }

 private:
  static std::optional<uint64_t> parse_up_to(const String& text, uint64_t limit, const ArgContext& context);
};

// A time such as 20ms, counted in units of 10^-digits seconds.
struct SecondsArg {
  explicit SecondsArg(int digits = 0) : digits_(digits) {}
  bool parse(const String& text, uint32_t& result, const ArgContext& = ArgContext()) const;

 private:
  int digits_;
};

// A rate such as 10Mbps, counted in bytes per second.
struct BandwidthArg {
  static bool parse(const String& text, uint32_t& result, const ArgContext& = ArgContext());
};

// The name of an element of the given class.
struct ElementCastArg {
  explicit ElementCastArg(const char* type) : type_(type) {}

  template <typename T>
  bool parse(const String& text, T*& result, const ArgContext& context) const {
    void* found = find(text, context);
    if (found) result = static_cast<T*>(found);
    return found;
  }

 private:
  void* find(const String& text, const ArgContext& context) const;
  const char* type_;
};

// Reads an element's arguments. In the names of the read functions, m is mandatory and p is positional. Each
// takes a keyword, optionally a parser, and the variable to set.
class Args : public ArgContext {
 public:
  Args(const Vector<String>& conf, const Element* element, ErrorHandler* errh);

  template <typename... Rest>
  Args& read(const char* keyword, Rest&&... rest) {
    return store(take(keyword, 0), rest...);
  }
  template <typename... Rest>
  Args& read_m(const char* keyword, Rest&&... rest) {
    return store(take(keyword, kMandatory), rest...);
  }
  template <typename... Rest>
  Args& read_p(const char* keyword, Rest&&... rest) {
    return store(take(keyword, kPositional), rest...);
  }
  template <typename... Rest>
  Args& read_mp(const char* keyword, Rest&&... rest) {
    return store(take(keyword, kMandatory | kPositional), rest...);
  }

  // Sets `given` to whether the last read found its argument.
  Args& read_status(bool& given) {
    given = given_;
    return *this;
  }

  // Negative if a read has failed. complete() also fails on an argument that nothing has read.
  int execute() const { return failed_ ? -1 : 0; }
  int complete();

 private:
  static constexpr int kMandatory = 1;
  static constexpr int kPositional = 2;

  struct Argument {
    std::string text;
    enum { unread, read_by_position, read_by_keyword } state = unread;
  };

  std::optional<String> take(const char* keyword, int flags);

  template <typename Parser, typename T>
  Args& store(const std::optional<String>& text, Parser parser, T& result) {
    if (text && !parser.parse(*text, result, *this) && !failed_) error("parse error");
    return *this;
  }
  Args& store(const std::optional<String>& text, String& result) { return store(text, StringArg(), result); }
  Args& store(const std::optional<String>& text, bool& result) { return store(text, BoolArg(), result); }
  template <typename T, typename = std::enable_if_t<std::is_integral_v<T>>>
  Args& store(const std::optional<String>& text, T& result) {
    return store(text, IntArg(), result);
  }

  std::vector<Argument> arguments_;
  bool given_ = false;
};
