// The inputs of the targets that take frames. The first piece chooses the settings, and each other one is:
//
//   byte 0   the kind of step in the low four bits, and the flags below
//   byte 1   if not zero, a pause of 2^n microseconds comes first
//   the rest a frame
#pragma once

#include <functional>

#include "core/frame.hh"
#include "fuzz/native/harness.hh"

namespace passgate::fuzz {

using Bytes = std::vector<uint8_t>;
using Frames = std::vector<Bytes>;

inline constexpr uint8_t kJoin = 0x10;  // the frame joins the batch of the step before
inline constexpr uint8_t kMend = 0x20;  // its lengths and checksums are made right
inline constexpr uint8_t kSeal = 0x40;  // the target gives it a right MAC or signature

struct Step {
  unsigned kind;
  bool seal;
  uint64_t time;
  Frames frames;  // at most kMaxBatch
};

std::vector<Step> read_steps(const Pieces& input, uint64_t start);

// Hands out the bits of the first piece, the lowest of the first byte first, and then zeros.
class Choices {
 public:
  explicit Choices(const Pieces& input) : bytes_(input[0]) {}

  bool flag() {
    size_t at = next_++;
    return at / 8 < bytes_.size() && static_cast<uint8_t>(bytes_[at / 8]) >> at % 8 & 1;
  }
  unsigned number(unsigned bits) {
    unsigned value = 0;
    for (unsigned bit = 0; bit < bits; bit++) value |= unsigned{flag()} << bit;
    return value;
  }

 private:
  std::string_view bytes_;
  size_t next_ = 0;
};

inline Frame frame_in(Bytes& bytes) {
  static uint8_t before_nothing;  // no engine passes a null frame
  return {bytes.empty() ? &before_nothing + 1 : bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, 0};
}
inline std::string text_of(const Bytes& bytes) { return {bytes.begin(), bytes.end()}; }

struct Outcome {
  Reason reason;
  Exit exit;
  Bytes frame;  // as the step left it
  std::vector<NewFrame> made;

  bool forwarded() const { return exit == Exit::onward || exit == Exit::aside; }
  // All that goes on, or only what takes the first output.
  Frames sent() const;
  Frames onward() const;
};

using BatchWork = std::function<void(Frame* frames, size_t count, std::vector<NewFrame>& made)>;
using FrameWork = std::function<void(Frame& frame)>;

// Each frame gets a buffer with just that headroom and nothing behind it, so that ASan sees every overrun.
// Requires that each is concluded and stays within its buffer.
std::vector<Outcome> play(const Frames& frames, uint64_t time, size_t headroom, const BatchWork& work);
Outcome play_one(const Bytes& frame, uint64_t time, size_t headroom, const FrameWork& work);

// For the steps whose dropped frames can be captured as they came.
void require_drops_unchanged(const Frames& frames, const std::vector<Outcome>& outcomes);

}  // namespace passgate::fuzz
