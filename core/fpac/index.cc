#include "core/fpac/index.hh"

#include <utility>

namespace passgate::fpac {
namespace {

constexpr size_t kBucketsPerReservation = 16;  // a collision costs as much as several packets

}  // namespace

Index::Index(const std::vector<Reservation>& all, bool (*wanted)(const Declaration&), Numbers numbers)
    : all_(all.data()), next_(all.size()) {
  std::vector<const Reservation*> listed;
  for (const Reservation& reservation : all) {
    if (!wanted(reservation.declared())) continue;
    listed.push_back(&reservation);
    for (size_t i : {0, 1}) masks_[reservation.v6()][i] &= reservation.pattern().words[2 * i].mask;
  }

  size_t size = 2;
  while (size < listed.size() * kBucketsPerReservation) size *= 2;
  buckets_.resize(size);
  shift_ = 64 - __builtin_ctzll(size);

  for (auto last = listed.rbegin(); last != listed.rend(); ++last) {
    const Reservation* reservation = *last;
    const auto& words = reservation->pattern().words;
    uint16_t number = numbers == Numbers::hashed ? reservation->number() : 0;
    size_t bucket = bucket_of(number, reservation->v6(), words[0].bits, words[2].bits);
    next_[reservation - all_] = std::exchange(buckets_[bucket], reservation - all_ + 1);
  }
}

}  // namespace passgate::fpac
