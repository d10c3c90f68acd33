#include "core/lan/puzzles/beacons.hh"

#include "core/text.hh"

namespace passgate::puzzles {

void Beacons::set(std::string_view text, uint64_t now) {
  constexpr uint32_t kLongestSeconds = 2 * 3600;
  Words words = split(text);
  decltype(held_) held{};
  if (words.size() % 2 || words.size() > 2 * held.size()) {
    throw InputError("give at most two beacons, each with its lifetime");
  }
  for (size_t i = 0; i < words.size() / 2; i++) {
    if (!parse_hex(words[2 * i], held[i].value.data(), sizeof(Digest))) {
      throw InputError("a beacon is 64 hexadecimal digits");
    }
    held[i].expiry = now + parse_duration_up_to(words[2 * i + 1], kLongestSeconds);
  }
  held_ = held;
}

const Digest* Beacons::find(uint32_t epoch, uint64_t now) const {
  for (const Held& held : held_) {
    if (now < held.expiry && epoch_of(held.value) == epoch) return &held.value;
  }
  return nullptr;
}

}  // namespace passgate::puzzles
