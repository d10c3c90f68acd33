// Makes and checks codes under one secret: the constructions of section IV of the FPAC paper, in both
// profiles.
#pragma once

#include <optional>
#include <vector>

#include "core/crypto/aes_pair.hh"
#include "core/crypto/ciphers.hh"
#include "core/fpac/host_packet.hh"

namespace passgate::fpac {

enum class Profile : uint8_t { aes, blowfish };

inline size_t code_size(Profile profile) {
  return profile == Profile::aes ? Code::kAesSize : Code::kBlowfishSize;
}

struct Scheme {
  static constexpr unsigned kMaxSenders = 256;

  Profile profile = Profile::aes;
  bool attached = false;
  unsigned senders = 1;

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

// Threads may share one. Both forms have the same keys, so the form is not part of it.
class Cipher {
 public:
  static constexpr size_t kSendWindow = 1024;
  // Checking a code reads no further into the object than this, in the AES profile and the unattached form.
  static constexpr size_t kCheckingBytes = 16 + sizeof(AesPair);

  Cipher(const Block& secret, const Scheme& scheme, AesKernel kernel = AesKernel::vaes);

  // Writes the nonce and the block of the `count`-th code of a sender.
  void seal(const Code& code, const HostPacket& packet, bool attached, uint64_t count,
            const Serial& serial) const;

  // What V covers: the nonce, and in the attached form eight samples behind it.
  static Block unattached(const Code& code) {
    Block block{};
    std::memcpy(block.data(), code.nonce(), 4);
    return block;
  }
  Block sampled(const Code& code, const HostPacket& packet) const;

  // The AES profile opens a code in two steps, so that the encryptions between them can run as a batch.
  // Codes have this scheme's size, and a forgery gives nothing.
  void begin_opening(const Code& code, const Block& covered, AesPair::Job& job) const {
    job.keys = &checking_;
    std::memcpy(&job.blocks[kBlockKey], code.block(), kBlockSize);
    job.blocks[kValueKey] = covered;
  }
  std::optional<Serial> finish_opening(const AesPair::Job& job) const {
    const uint8_t* opened = job.blocks[kBlockKey].data();
    if (load64(opened) != load64(job.blocks[kValueKey].data())) return std::nullopt;
    return serial_of(unchain(load64(opened + 8)));
  }
  std::optional<Serial> open_blowfish(const Code& code, const Block& covered, bool attached) const;

  // The order in which a sender uses the positions of a round.
  std::vector<uint16_t> order(unsigned tag, uint64_t round) const;

 private:
  enum Label : uint8_t { kBlockKey, kValueKey, kSampleKey, kInitialNumber, kSubstitution, kOrder, kNonce };
  enum : uint8_t { kSecret, kSampling };  // the keys of `deriving_`

  struct BlowfishProfile {
    Blowfish cipher;
    std::array<uint8_t, 256> substitute{};
    std::array<uint8_t, 256> restore{};
  };

  Cipher(const Block& secret, const Aes128& master, const Scheme& scheme, AesKernel kernel);

  uint32_t blowfish_value(const Block& covered, bool attached) const;
  std::vector<uint16_t> shuffle(size_t size, Label label, unsigned tag, uint64_t index) const;

  uint64_t position_mask() const { return ~uint64_t{0} >> (64 - position_bits_); }
  std::optional<Serial> serial_of(uint64_t number) const {
    if (position_bits_ == 64) return Serial{0, number - initial_number_};
    unsigned tag = number >> position_bits_;
    if (tag >= senders_) return std::nullopt;
    return Serial{tag, (number - initial_number_) & position_mask()};
  }

  uint64_t initial_number_;
  uint32_t position_bits_;
  uint32_t senders_;
  AesPair checking_;  // k0 and k1
  AesPair deriving_;  // the secret and k2
  std::unique_ptr<const BlowfishProfile> blowfish_;
};

}  // namespace passgate::fpac
