#include "core/fpac/cipher.hh"

#include <numeric>

namespace passgate::fpac {
namespace {

Block derivation_input(uint8_t label, unsigned tag = 0, uint64_t index = 0, uint16_t counter = 0) {
  Block input{label, static_cast<uint8_t>(tag)};
  store64(&input[2], index);
  store16(&input[14], counter);
  return input;
}

uint32_t map_bytes(uint32_t word, const std::array<uint8_t, 256>& table) {
  uint32_t mapped = 0;
  for (unsigned shift = 0; shift < 32; shift += 8) mapped |= uint32_t{table[word >> shift & 0xFF]} << shift;
  return mapped;
}

}  // namespace

Cipher::Cipher(const Block& secret, const Scheme& scheme, AesKernel kernel)
    : Cipher(secret, Aes128(secret), scheme, kernel) {}

Cipher::Cipher(const Block& secret, const Aes128& master, const Scheme& scheme, AesKernel kernel)
    : initial_number_(load64(master(derivation_input(kInitialNumber)).data())),
      position_bits_(scheme.position_bits()),
      senders_(scheme.senders),
      checking_(master(derivation_input(kBlockKey)), master(derivation_input(kValueKey)), kernel),
      deriving_(secret, master(derivation_input(kSampleKey)), kernel) {
  if (scheme.profile != Profile::blowfish) return;
  BlowfishProfile profile{Blowfish(master(derivation_input(kBlockKey)))};
  std::vector<uint16_t> table = shuffle(profile.substitute.size(), kSubstitution, 0, 0);
  for (size_t byte = 0; byte < table.size(); byte++) {
    profile.substitute[byte] = table[byte];
    profile.restore[table[byte]] = byte;
  }
  blowfish_ = std::make_unique<BlowfishProfile>(std::move(profile));
}

std::vector<uint16_t> Cipher::shuffle(size_t size, Label label, unsigned tag, uint64_t index) const {
  constexpr size_t kDrawsPerBlock = kBlockSize / 4;
  std::vector<Block> stream(size / kDrawsPerBlock);
  for (size_t i = 0; i < stream.size(); i++) stream[i] = derivation_input(label, tag, index, i);
  for (Block& block : stream) block = deriving_.encrypt(kSecret, block);

  std::vector<uint16_t> values(size);
  std::iota(values.begin(), values.end(), 0);
  for (uint32_t draw = 0, last = size - 1; last > 0; draw++, last--) {
    uint32_t random = load32(&stream[draw / kDrawsPerBlock][draw % kDrawsPerBlock * 4]);
    std::swap(values[last], values[random % (last + 1)]);
  }
  return values;
}

std::vector<uint16_t> Cipher::order(unsigned tag, uint64_t round) const {
  return shuffle(kSendWindow, kOrder, tag, round);
}

Block Cipher::sampled(const Code& code, const HostPacket& packet) const {
  Block block = unattached(code);
  uint32_t length = packet.fixed_length();
  store32(&block[4], length);
  Block offsets = deriving_.encrypt(kSampling, block);
  for (size_t i = 0; i < 8; i++) block[4 + i] = packet.fixed_byte(load16(&offsets[2 * i]) % length);
  return block;
}

uint32_t Cipher::blowfish_value(const Block& covered, bool attached) const {
  return map_bytes(load32(&covered[attached ? 4 : 0]), blowfish_->substitute);
}

void Cipher::seal(const Code& code, const HostPacket& packet, bool attached, uint64_t count,
                  const Serial& serial) const {
  std::memcpy(code.nonce(), deriving_.encrypt(kSecret, derivation_input(kNonce, serial.tag, count)).data(),
              4);
  uint64_t number = (initial_number_ + serial.position) & position_mask();
  if (senders_ > 1) number |= uint64_t{serial.tag} << position_bits_;

  Block covered = attached ? sampled(code, packet) : unattached(code);
  if (blowfish_) {
    uint64_t value = blowfish_value(covered, attached);
    uint64_t block = value << 32 | map_bytes(chain(number), blowfish_->substitute);
    return store64(code.block(), blowfish_->cipher.encrypt(block));
  }
  Block block = checking_.encrypt(kValueKey, covered);
  store64(&block[8], chain(number));
  std::memcpy(code.block(), checking_.decrypt(kBlockKey, block).data(), kBlockSize);
}

std::optional<Serial> Cipher::open_blowfish(const Code& code, const Block& covered, bool attached) const {
  uint64_t block = blowfish_->cipher.decrypt(load64(code.block()));
  if (block >> 32 != blowfish_value(covered, attached)) return std::nullopt;
  return serial_of(static_cast<uint32_t>(unchain(map_bytes(block, blowfish_->restore))));
}

}  // namespace passgate::fpac
