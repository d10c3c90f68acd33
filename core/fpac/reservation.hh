// One reserved class: what was declared, and the state that its packets have left.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "core/fpac/cipher.hh"
#include "core/fpac/policer.hh"
#include "core/fpac/window.hh"
#include "core/threads.hh"
#include "core/prefetch.hh"

namespace passgate::fpac {

struct Settings {
  uint8_t shim_protocol = passport::kDefaultProtocol;
  AesKernel kernel = AesKernel::vaes;
  size_t threads = 1;
};

struct Name {
  Prefix source;
  uint16_t number;

  bool operator==(const Name& other) const { return source == other.source && number == other.number; }
  bool operator<(const Name& other) const {
    return std::tie(number, source.length, source.base) <
           std::tie(other.number, other.source.length, other.source.base);
  }
};

struct Declaration {
  Name name{};
  Prefix destination{};
  uint64_t rate = 0;  // bits per second
  uint32_t burst = 0;
  Scheme scheme;
  std::optional<Block> secrets[2];  // by epoch; none in an open reservation

  // Where this router is a sender
  std::optional<unsigned> send_epoch;
  unsigned tag = 0;
  uint64_t least_count = 0;

  bool open() const { return !secrets[0] && !secrets[1]; }
};

// A declaration made ready for packets. It never changes: what packets leave behind is in an Account and in
// Epochs, which its successor in the next table shares, so that both may be in use at once.
class alignas(64) Reservation {
 public:
  struct Counters {
    uint64_t admitted = 0;
    uint64_t over_rate = 0;
    uint64_t forged = 0;
    uint64_t replayed = 0;
  };

  // One secret.
  struct alignas(64) Epoch {
    Epoch(const Block& secret, const Scheme& scheme, AesKernel kernel)
        : windows(std::make_unique<Window[]>(scheme.senders)), cipher(secret, scheme, kernel) {}

    void prefetch() const {
      for (size_t at = 0; at < sizeof windows + Cipher::kCheckingBytes; at += 64)
        prefetch_line(reinterpret_cast<const char*>(this) + at);
    }

    const std::unique_ptr<Window[]> windows;  // by tag
    const Cipher cipher;
    uint64_t count = 0;
    std::vector<uint16_t> order;
    std::optional<std::pair<unsigned, uint64_t>> order_for;  // which tag and round
  };

  // A sender's right to one code.
  struct Turn {
    uint64_t count;
    uint64_t position;
  };

  // Keeps whatever state of the former reservation of this name, if any, the declaration leaves valid.
  Reservation(const Declaration& declaration, const Reservation* former, const Settings& settings);

  // Gives that state the declared limits and count. Until then the former reservation is untouched.
  void take_effect() const;

  const Declaration& declared() const { return declared_; }
  Counters counters() const;

  const Pattern& pattern() const { return pattern_; }
  bool v6() const { return v6_; }
  bool matches(const Ends& ends) const { return ends.v6 == v6_ && pattern_.matches(ends); }

  // Sending
  uint64_t sent() const;
  uint64_t send_limit() const { return uint64_t{1} << std::min(declared_.scheme.position_bits(), 62U); }
  std::optional<Turn> take_turn() const;  // nothing once the counts are used up
  void seal(const Code& code, const HostPacket& packet, const Turn& turn) const;

  // Classifying
  uint16_t number() const { return number_; }
  Profile profile() const { return profile_; }
  bool attached() const { return attached_; }
  // It has the AES profile and the unattached form, and every address that it matches is routable.
  bool usual() const { return usual_; }
  Epoch* epoch(unsigned number) const { return epochs_[number]; }  // null without a secret
  void prefetch_account() const { prefetch_line(account_); }

  // Nothing changes before the code has proved authentic, and only a new packet spends tokens.
  Reason admit_authentic(Window& window, uint64_t position, uint32_t bytes, uint64_t now) const {
    std::lock_guard guard(account_->lock);
    Window::Result result = window.admit(position, profile_ == Profile::blowfish);
    if (result == Window::Result::fresh) return police(bytes, now, Reason::fpac_ok);
    if (result == Window::Result::unconfirmed_jump) return Reason::fpac_jump;
    account_->counters.replayed++;
    return Reason::fpac_replayed;
  }
  Reason admit_open(uint32_t bytes, uint64_t now) const;
  Reason refuse_forged() const;

 private:
  // An admitted packet touches only the first cache line.
  struct alignas(64) Account {
    explicit Account(size_t threads) : lock(threads) {}

    Policer policer{};
    SpinLock lock;  // also over the windows, counts and orders of the reservation's epochs
    Counters counters{};
  };

  Reason police(uint32_t bytes, uint64_t now, Reason admitted) const {
    if (account_->policer.admit(bytes, now)) {
      account_->counters.admitted++;
      return admitted;
    }
    account_->counters.over_rate++;
    return Reason::fpac_over_rate;
  }

  // All that an IPv4 packet needs is in the first cache line.
  Account* account_ = nullptr;
  Epoch* epochs_[2] = {};
  uint16_t number_;
  bool v6_;
  Profile profile_;
  bool attached_;
  bool usual_;
  Pattern pattern_;

  std::shared_ptr<Account> account_owner_;
  std::shared_ptr<Epoch> epoch_owners_[2];
  Declaration declared_;
};

}  // namespace passgate::fpac
