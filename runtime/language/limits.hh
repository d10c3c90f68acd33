// How large a config may be. A few lines can expand to any size, so each stage counts as it goes.
#pragma once

#include <string>

#include "runtime/language/graph.hh"

namespace engine {

class Allowance {
 public:
  Allowance(size_t limit, const char* what) : limit_(limit), what_(what) {}

  void take(size_t amount, const std::string& place) {
    if (amount > limit_ - used_)
      throw ConfigError(place, "a config is limited to " + std::to_string(limit_) + " " + what_);
    used_ += amount;
  }

 private:
  size_t limit_;
  const char* what_;
  size_t used_ = 0;
};

// Each stage has its own: one counts what is written, and the next what that expands to.
struct Limits {
  static constexpr size_t kNesting = 100;
  static constexpr size_t kParameters = 256;
  static constexpr size_t kPassages = 1000;  // ports of compounds, between two elements

  Allowance files{256, "files"};
  Allowance bytes{4 << 20, "bytes"};
  Allowance text{64 << 20, "bytes of expanded text"};
  Allowance elements{10'000, "elements"};
  Allowance connections{40'000, "connections"};
  Allowance passages{1'000'000, "passages through the ports of compounds"};
};

}  // namespace engine
