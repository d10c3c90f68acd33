// Makes and checks codes under one secret: the constructions of section IV of the FPAC paper, in both
// profiles.
#pragma once

#include <optional>
#include <vector>

#include "core/crypto/ciphers.hh"
#include "core/fpac/host_packet.hh"

namespace passgate::fpac {

enum class Profile : uint8_t { aes, blowfish };

struct Scheme {
  static constexpr unsigned kMaxSenders = 256;

  Profile profile = Profile::aes;
  bool attached = false;
  unsigned senders = 1;

  size_t code_size() const { return profile == Profile::aes ? Code::kAesSize : Code::kBlowfishSize; }
  unsigned number_bits() const { return profile == Profile::aes ? 64 : 32; }
  // Those of a number that the tag leaves.
  unsigned position_bits() const {
    return number_bits() - (senders == 1 ? 0 : 32 - __builtin_clz(senders - 1));
  }
};

// A packet's place among those of its reservation.
struct Serial {
  unsigned tag;
  uint64_t position;
};

// Spreads the randomness of a number's lowest byte over all its bytes, and undoes that.
inline uint64_t chain(uint64_t number) {
  number ^= number << 8;
  number ^= number << 16;
  return number ^ number << 32;
}
inline uint64_t unchain(uint64_t chained) { return chained ^ chained << 8; }

class Cipher {
 public:
  static constexpr size_t kSendWindow = 1024;

  Cipher(const Block& secret, const Scheme& scheme);

  // Writes the nonce and the block of the `count`-th code of a sender.
  void seal(const Code& code, const HostPacket& packet, uint64_t count, const Serial& serial) const;
  // Nothing for a forgery. The code has this scheme's size.
  std::optional<Serial> open(const Code& code, const HostPacket& packet) const;

  // The order in which a sender uses the positions of a round.
  std::vector<uint16_t> order(unsigned tag, uint64_t round) const;

 private:
  enum Label : uint8_t { kBlockKey, kValueKey, kSampleKey, kInitialNumber, kSubstitution, kOrder, kNonce };

  Block derive(Label label, unsigned tag = 0, uint64_t index = 0) const;
  std::vector<uint16_t> shuffle(size_t size, Label label, unsigned tag, uint64_t index) const;
  uint64_t authenticator(const Code& code, const HostPacket& packet) const;
  uint64_t position_mask() const { return ~uint64_t{0} >> (64 - scheme_.position_bits()); }

  Scheme scheme_;
  Aes128 master_;
  Aes128 open_block_;
  Aes128 seal_block_;
  Aes128 value_;
  Aes128 samples_;
  uint64_t initial_number_;

  // For the Blowfish profile
  std::optional<Blowfish> blowfish_;
  std::array<uint8_t, 256> substitute_{};
  std::array<uint8_t, 256> restore_{};
};

}  // namespace passgate::fpac
