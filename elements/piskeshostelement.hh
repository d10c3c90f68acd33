// The base of the PISKES elements that serve hosts: their shared arguments, the clock, and one lock.
#pragma once

#include "frameelement.hh"
#include "piskesstate.hh"
#include "core/piskes/hosts/middlebox.hh"

CLICK_DECLS

class PiskesHostElement : public FrameElement {
 public:
  void add_handlers() override;

 protected:
  explicit PiskesHostElement(unsigned headroom = 0) : FrameElement(2, headroom) {}

  // Reads the arguments after STATE, and completes `args`.
  virtual int configure_with_state(Args& args) = 0;
  // One thread is in here at a time.
  virtual void step(const passgate::piskes::HostView& view, passgate::Frame& frame, size_t cause) = 0;

  // A mistake shows when `args` is completed.
  static passgate::PrefixSet read_prefixes(Args& args, const char* keyword, bool mandatory);
  static std::vector<passgate::Address> read_public(Args& args);
  static passgate::piskes::Middlebox read_middlebox(Args& args);
  static uint32_t read_nonce(Args& args, uint32_t largest);
  static uint8_t read_shim_protocol(Args& args);

  // Reads WINDOW and RATE, and completes `args`. Null after an error.
  passgate::piskes::Freshness* complete_with_freshness(Args& args, uint32_t rate);

 private:
  int configure_from(Args& args) final;
  void process(passgate::Frame* frames, size_t count) final;

  PiskesState* piskes_ = nullptr;
  std::unique_ptr<passgate::piskes::Freshness> seen_;
  std::mutex lock_;
};

CLICK_ENDDECLS
