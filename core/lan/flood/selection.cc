#include "core/lan/flood/selection.hh"

#include <algorithm>
#include <iterator>
#include <map>
#include <unordered_map>
#include <utility>

#include "core/crypto/ciphers.hh"
#include "core/net/bytes.hh"

namespace passgate::flood {
namespace {

Bytes copy_of(const Frame& frame) { return {frame.data, frame.data + frame.length}; }

// What a host without a defence does: once its backlog is full, it drops.
class FirstCome final : public Selection {
 public:
  explicit FirstCome(size_t places) : places_(places) {}

  void offer(const Frame& frame, uint64_t /*digest*/) override {
    if (kept_.size() < places_) kept_.push_back(copy_of(frame));
  }
  std::vector<Bytes> take() override { return std::exchange(kept_, {}); }

 private:
  size_t places_;
  std::vector<Bytes> kept_;
};

// Section 3.3.3: every frame has the same chance, copies included. This is reservoir sampling.
class RandomChoice final : public Selection {
 public:
  RandomChoice(size_t places, const Block& secret) : places_(places), cipher_(secret) {}

  void offer(const Frame& frame, uint64_t /*digest*/) override {
    offered_++;
    if (kept_.size() < places_) return kept_.push_back(copy_of(frame));
    if (uint64_t place = draw() % offered_; place < places_) kept_[place] = copy_of(frame);
  }
  std::vector<Bytes> take() override {
    offered_ = 0;
    return std::exchange(kept_, {});
  }

 private:
  uint64_t draw() {
    Block counter{};
    store64(counter.data(), draws_++);
    return load64(cipher_(counter).data());
  }

  size_t places_;
  Aes128 cipher_;
  uint64_t draws_ = 0;
  uint64_t offered_ = 0;
  std::vector<Bytes> kept_;
};

// Section 3.3.1: the frames with the most copies so far are kept whole, and the others as digests. A frame
// that overtakes a kept one does so with a copy in hand, so the winners are always there at the end.
class MostCopies final : public Selection {
 public:
  MostCopies(size_t places, size_t capacity) : places_(places), capacity_(capacity) {}

  void offer(const Frame& frame, uint64_t digest) override {
    if (counts_.size() == capacity_ && counts_.count(digest) == 0) return discount_all();
    uint64_t copies = discount_ + ++counts_[digest];

    if (auto kept = kept_.extract({copies - 1, digest})) {
      kept.key().first = copies;
      kept_.insert(std::move(kept));
      return;
    }
    if (kept_.size() == places_) {
      if (copies <= kept_.begin()->first.first) return;
      kept_.erase(kept_.begin());
    }
    kept_.emplace(Rank{copies, digest}, copy_of(frame));
  }

  std::vector<Bytes> take() override {
    std::vector<Bytes> winners;
    for (auto kept = kept_.rbegin(); kept != kept_.rend(); ++kept) winners.push_back(std::move(kept->second));
    kept_.clear();
    counts_.clear();
    discount_ = 0;
    return winners;
  }

  size_t digests() const override { return counts_.size(); }

 private:
  using Rank = std::pair<uint64_t, uint64_t>;  // copies and digest

  // The table is full. To refuse newcomers would let an attacker fill it first and so shut everyone out.
  // Instead, as in Misra and Gries's summary, the newcomer and every other frame lose one copy, which
  // forgets those that came once. It takes more than `capacity_` frames to cause each such loss.
  void discount_all() {
    for (auto count = counts_.begin(); count != counts_.end();) {
      count = --count->second == 0 ? counts_.erase(count) : std::next(count);
    }
    discount_++;
    kept_.erase(kept_.begin(), kept_.lower_bound({discount_ + 1, 0}));
  }

  size_t places_;
  size_t capacity_;
  std::unordered_map<uint64_t, uint32_t> counts_;  // by digest
  uint64_t discount_ = 0;                          // ranks include it, so that they need not change
  std::map<Rank, Bytes> kept_;
};

}  // namespace

std::unique_ptr<Selection> Selection::make(const Settings& settings, const Block& secret) {
  if (settings.discipline == Discipline::first) return std::make_unique<FirstCome>(settings.verify);
  if (settings.discipline == Discipline::random)
    return std::make_unique<RandomChoice>(settings.verify, secret);
  return std::make_unique<MostCopies>(settings.verify, settings.digests);
}

}  // namespace passgate::flood
