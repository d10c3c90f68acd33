#include "fuzz/native/frames.hh"

#include "core/piskes/hosts/transport.hh"
#include "core/time.hh"

namespace passgate::fuzz {
namespace {

void mend(Bytes& bytes) {
  find_ip(frame_in(bytes), [](uint8_t* at, size_t size, bool v6) {
    IpPacket ip{at, 0, 0, v6};
    if (size < fixed_header_size(v6) || size > kMaxIpLength) return Reason::truncated;
    ip.set_length(size);
    if (parse_ip_header(at, size, v6, ip) != Reason::sound) return Reason::bad_header;
    ip.update_checksum();
    piskes::Transport message = piskes::Transport::of(ip);
    if (ip.is_v4_fragment()) return Reason::sound;
    if (message.protocol == protocol::kUdp && message.length >= udp::kSize)
      store16(message.data + 4, message.length);
    if (message.well_formed()) message.update_checksum(ip);
    return Reason::sound;
  });
}

}  // namespace

std::vector<Step> read_steps(const Pieces& input, uint64_t start) {
  constexpr unsigned kLongestPause = 35;  // nearly ten hours
  std::vector<Step> steps;
  uint64_t time = start;
  for (size_t i = 1; i < input.size(); i++) {
    if (input[i].size() < 2) continue;
    uint8_t action = input[i][0], pause = input[i][1];
    if (!(action & kJoin) || steps.empty() || steps.back().frames.size() == kMaxBatch) {
      if (pause && pause <= kLongestPause) time += kMicrosecond << pause;
      steps.push_back({action & 0x0FU, (action & kSeal) != 0, time, {}});
    }
    const auto* bytes = reinterpret_cast<const uint8_t*>(input[i].data());
    Bytes& frame = steps.back().frames.emplace_back(bytes + 2, bytes + input[i].size());
    if (action & kMend) mend(frame);
  }
  return steps;
}

Frames Outcome::sent() const {
  Frames frames;
  for (const NewFrame& it : made) frames.push_back(it.bytes);
  if (forwarded()) frames.push_back(frame);
  return frames;
}

Frames Outcome::onward() const {
  Frames frames;
  for (const NewFrame& it : made) {
    if (it.exit == Exit::onward) frames.push_back(it.bytes);
  }
  if (exit == Exit::onward) frames.push_back(frame);
  return frames;
}

std::vector<Outcome> play(const Frames& frames, uint64_t time, size_t headroom, const BatchWork& work) {
  constexpr uint8_t kUnset = 255;
  static_assert(kReasonNames.size() <= kUnset);
  Frames buffers;
  std::vector<Frame> batch;
  for (const Bytes& bytes : frames) {
    Bytes& buffer = buffers.emplace_back(std::max<size_t>(headroom + bytes.size(), 1));  // never null
    uint8_t* data = buffer.data() + buffer.size() - bytes.size();
    std::copy_n(bytes.data(), bytes.size(), data);
    batch.push_back({data, static_cast<uint32_t>(bytes.size()), Reason{kUnset}, Exit{kUnset}, time});
  }
  std::vector<NewFrame> made;
  work(batch.data(), batch.size(), made);

  std::vector<Outcome> outcomes;
  auto next = made.begin();
  for (size_t i = 0; i < batch.size(); i++) {
    const Frame& frame = batch[i];
    require(frame.reason != Reason{kUnset} && frame.exit != Exit{kUnset}, "every frame gets a reason");
    require(
        frame.data >= buffers[i].data() && frame.data + frame.length <= buffers[i].data() + buffers[i].size(),
        "a frame stays within its buffer");
    note_reached(name_of(frame.reason));
    outcomes.push_back({frame.reason, frame.exit, {frame.data, frame.data + frame.length}, {}});
    for (; next != made.end() && next->cause == i; ++next) outcomes.back().made.push_back(std::move(*next));
  }
  require(next == made.end(), "new frames come in the order of their causes");
  return outcomes;
}

Outcome play_one(const Bytes& frame, uint64_t time, size_t headroom, const FrameWork& work) {
  return std::move(play({frame}, time, headroom, [&](Frame* only, size_t, auto&) { work(*only); })[0]);
}

void require_drops_unchanged(const Frames& frames, const std::vector<Outcome>& outcomes) {
  for (size_t i = 0; i < frames.size(); i++)
    require(outcomes[i].exit != Exit::dropped || outcomes[i].frame == frames[i],
            "a dropped frame is unchanged");
}

}  // namespace passgate::fuzz
