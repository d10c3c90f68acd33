#include "core/replay/filters.hh"

#include <algorithm>

namespace passgate::replay {

Filters::Filters(const Settings& settings)
    : settings_(settings),
      planned_(std::max(
          1.0, static_cast<double>(settings.rate) * static_cast<double>(settings.rotation) / kSecond)),
      blocks_(size_t{settings.blocks} * settings.filters),
      tags_(blocks_.size()),
      turn_ends_(settings.rotation) {}

void Filters::rotate(uint64_t now) {
  uint64_t turn = now / settings_.rotation;
  uint64_t passed = turn - turn_;
  for (uint64_t back = 0; back < std::min<uint64_t>(passed, settings_.filters); back++) {
    live_[(turn - back) % settings_.filters]++;
  }
  inserted_before_ = passed == 1 ? inserted_ : 0;
  inserted_ = 0;
  turn_ = turn;
  turn_ends_ = (turn + 1) * settings_.rotation;
  writable_ = turn % settings_.filters;
}

double Filters::fill() const {
  size_t sample = std::min<size_t>(settings_.blocks, 1024);
  uint64_t most = 0;
  for (size_t filter = 0; filter < settings_.filters; filter++) {
    uint64_t set = 0;
    for (size_t at = filter; at < sample * settings_.filters; at += settings_.filters) {
      if (tags_[at] != live_[filter]) continue;
      for (size_t word = 0; word < kBitsPerBlock / 64; word++)
        set += __builtin_popcountll(blocks_[at].words[word]);
    }
    most = std::max(most, set);
  }
  return static_cast<double>(most) / static_cast<double>(sample * kBitsPerBlock);
}

double Filters::load() const {
  return static_cast<double>(std::max(inserted_, inserted_before_)) / static_cast<double>(planned_);
}

}  // namespace passgate::replay
