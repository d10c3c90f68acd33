// What the two directions of counter-flooding share: the lock, the clock, and frames that leave later.
#pragma once

#include "counterfloodstate.hh"
#include "frameelement.hh"

#include <click/timer.hh>

#include <optional>

CLICK_DECLS

class CounterFloodStep : public FrameElement {
 public:
  const char* port_count() const override { return PORTS_1_1X2; }
  int initialize(ErrorHandler* errh) override;
  void run_timer(Timer* timer) override;

 protected:
  using Host = CounterFloodState::Host;
  using Bytes = passgate::flood::Bytes;

  CounterFloodStep() : FrameElement(1) {}

  // These are called under the host's lock. `step` concludes a frame, and may give one to send in its place.
  virtual std::optional<Bytes> step(Host& host, passgate::Frame& frame) = 0;
  virtual std::vector<Bytes> due(Host& host, uint64_t now) = 0;
  virtual std::optional<uint64_t> next_event(const Host& host) const = 0;

 private:
  int configure_from(Args& args) override;
  void process(passgate::Frame* frames, size_t count) override;

  void set_timer();

  CounterFloodState* state_ = nullptr;
  Timer timer_{this};
};

CLICK_ENDDECLS
