#include "core/replay/filters.hh"

#include <algorithm>

#include "core/net/bytes.hh"

namespace passgate::replay {
namespace {

constexpr unsigned kBitsPerBlock = 512;
constexpr unsigned kPositionBits = 9;
constexpr unsigned kPositionsPerWord = 64 / kPositionBits;

// Stretches a digest, which is secret and uniform already, to more bits than it has.
uint64_t mix(uint64_t word) {
  word = (word ^ word >> 32) * 0xD6E8FEB86659FD93;
  return word ^ word >> 32;
}

}  // namespace

Filters::Filters(const Settings& settings)
    : settings_(settings),
      planned_(std::max(
          1.0, static_cast<double>(settings.rate) * static_cast<double>(settings.rotation) / kSecond)),
      blocks_(size_t{settings.blocks} * settings.filters),
      tags_(blocks_.size()),
      turn_ends_(settings.rotation) {}

size_t Filters::locate(const Block& digest) const {
  size_t place = (uint64_t{load32(digest.data())} * settings_.blocks >> 32) * settings_.filters;
  __builtin_prefetch(&tags_[place], 1);
  for (size_t filter = 0; filter < settings_.filters; filter++)
    __builtin_prefetch(&blocks_[place + filter], 1);
  return place;
}

void Filters::make_mask(const Block& digest, unsigned variant, Bits& mask) const {
  uint64_t step = load_raw<uint64_t>(digest.data());
  uint64_t state = load_raw<uint64_t>(digest.data() + 8) + variant * 0x9E3779B97F4A7C15;
  mask.words = Bits::Vector{};
  for (unsigned left = settings_.hashes; left > 0;) {
    state = mix(state) + step;
    uint64_t positions = state;
    for (unsigned i = 0; i < kPositionsPerWord && left > 0; i++, left--, positions >>= kPositionBits) {
      mask.words[positions % kBitsPerBlock / 64] |= uint64_t{1} << positions % 64;
    }
  }
}

bool Filters::contains(size_t place, const Bits& mask) const {
  bool found = false;
  for (size_t filter = 0; filter < settings_.filters; filter++) {
    found |= blocks_[place + filter].contains(mask) && tags_[place + filter] == live_[filter];
  }
  return found;
}

void Filters::insert(size_t place, const Bits& mask) {
  Bits& block = blocks_[place + writable_];
  Tag& tag = tags_[place + writable_];
  uint64_t keep = tag == live_[writable_] ? ~uint64_t{0} : 0;
  block.words = (block.words & keep) | mask.words;
  tag = live_[writable_];
  overloads_ += inserted_++ == planned_;
}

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
