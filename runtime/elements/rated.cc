// Elements that limit a rate in bytes. Both take (RATE [, BURST_DURATION or BURST_BYTES]).
#include <click/timer.hh>
#include <algorithm>

#include "runtime/elements/standard.hh"

namespace engine {
namespace {

// Starts full. A packet may pass whenever the bucket is not in debt, so no packet is too large for it.
class TokenBucket {
 public:
  int configure(Vector<String>& conf, const Element* element, ErrorHandler* errh) {
    uint32_t rate = 0;
    uint32_t milliseconds = 20;
    uint32_t bytes = 0;
    bool by_time = false;
    bool by_size = false;
    Args args(conf, element, errh);
    args.read_mp("RATE", BandwidthArg(), rate);
    args.read("BURST_DURATION", SecondsArg(3), milliseconds).read_status(by_time);
    args.read("BURST_BYTES", bytes).read_status(by_size);
    if (args.complete() < 0) return -1;
    if (rate == 0) return errh->error("RATE: must be at least 8bps");
    if (by_time && by_size) return errh->error("give BURST_DURATION or BURST_BYTES, not both");
    rate_ = rate;
    tokens_ = capacity_ = by_size ? bytes : rate_ * milliseconds / 1000;
    return 0;
  }

  void refill() {
    Timestamp now = Timestamp::now_steady();
    tokens_ = std::min(capacity_, tokens_ + (now - std::exchange(filled_, now)).doubleval() * rate_);
  }

  bool open() const { return tokens_ >= 0; }
  void charge(const Packet* packet) { tokens_ -= packet->length(); }

  // A little longer than the debt takes to pay, so that one wake-up serves several packets at a high rate.
  // The bucket keeps what accrues meanwhile, with room left for a late wake-up, so the rate does not suffer.
  Timestamp time_to_sleep() const {
    double seconds = -tokens_ / rate_ + std::min(kMaxOversleep, capacity_ / rate_ / 8);
    return Timestamp::make_nsec(static_cast<int64_t>(seconds * Timestamp::nsec_per_sec) + 1);
  }

 private:
  static constexpr double kMaxOversleep = 250e-6;

  double rate_ = 0;
  double capacity_ = 0;
  double tokens_ = 0;
  Timestamp filled_;
};

}  // namespace

// BandwidthRatedUnqueue: pulls packets at the rate, and pushes them on.
class BandwidthRatedUnqueue : public StandardElement {
 public:
  const char* class_name() const override { return "BandwidthRatedUnqueue"; }
  const char* port_count() const override { return PORTS_1_1; }
  const char* processing() const override { return PULL_TO_PUSH; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    return bucket_.configure(conf, this, errh);
  }

  int initialize(ErrorHandler*) override {
    start_pulling(task_);
    timer_.initialize(this);
    return 0;
  }

  // One packet at each turn, because the queue after it is usually short.
  bool run_task(Task*) override {
    bucket_.refill();
    if (!bucket_.open()) {
      timer_.schedule_after(bucket_.time_to_sleep());
      return false;
    }
    Packet* packet = input(0).pull();
    if (!packet) return false;
    bucket_.charge(packet);
    output(0).push(packet);
    task_.reschedule();
    return true;
  }

 private:
  TokenBucket bucket_;
  Task task_{this};
  Timer timer_{&task_};
};

// BandwidthRatedSplitter: packets within the rate leave by output 0; the rest by output 1, or are discarded.
class BandwidthRatedSplitter : public StandardElement {
 public:
  const char* class_name() const override { return "BandwidthRatedSplitter"; }
  const char* port_count() const override { return PORTS_1_1X2; }
  const char* processing() const override { return PUSH; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override {
    return bucket_.configure(conf, this, errh);
  }

  void push_batch(int, PacketBatch* batch) override {
    bucket_.refill();
    sort_batch(batch, [this](const Packet* packet) {
      if (!bucket_.open()) return 1;
      bucket_.charge(packet);
      return 0;
    });
  }

 private:
  TokenBucket bucket_;
};

EXPORT_ELEMENT(BandwidthRatedUnqueue)
EXPORT_ELEMENT(BandwidthRatedSplitter)

}  // namespace engine
