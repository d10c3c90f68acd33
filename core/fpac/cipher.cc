#include "core/fpac/cipher.hh"

#include <numeric>

namespace passgate::fpac {
namespace {

Block derivation_input(uint8_t label, unsigned tag, uint64_t index, uint16_t counter) {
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

Cipher::Cipher(const Block& secret, const Scheme& scheme)
    : scheme_(scheme),
      master_(secret),
      open_block_(derive(kBlockKey)),
      seal_block_(derive(kBlockKey), Aes128::Direction::decrypt),
      value_(derive(kValueKey)),
      samples_(derive(kSampleKey)),
      initial_number_(load64(derive(kInitialNumber).data())) {
  if (scheme.profile != Profile::blowfish) return;
  blowfish_.emplace(derive(kBlockKey));
  std::vector<uint16_t> table = shuffle(substitute_.size(), kSubstitution, 0, 0);
  for (size_t byte = 0; byte < table.size(); byte++) {
    substitute_[byte] = table[byte];
    restore_[table[byte]] = byte;
  }
}

Block Cipher::derive(Label label, unsigned tag, uint64_t index) const {
  return master_(derivation_input(label, tag, index, 0));
}

std::vector<uint16_t> Cipher::shuffle(size_t size, Label label, unsigned tag, uint64_t index) const {
  constexpr size_t kDrawsPerBlock = kBlockSize / 4;
  std::vector<Block> stream(size / kDrawsPerBlock);
  for (size_t i = 0; i < stream.size(); i++) stream[i] = derivation_input(label, tag, index, i);
  master_.apply(stream.data(), stream.size());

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

// V
uint64_t Cipher::authenticator(const Code& code, const HostPacket& packet) const {
  Block input{};
  std::memcpy(input.data(), code.nonce(), 4);
  if (scheme_.attached) {
    uint32_t length = packet.fixed_length();
    store32(&input[4], length);
    Block offsets = samples_(input);
    for (size_t i = 0; i < 8; i++) input[4 + i] = packet.fixed_byte(load16(&offsets[2 * i]) % length);
  }
  if (blowfish_) return map_bytes(load32(&input[scheme_.attached ? 4 : 0]), substitute_);
  return load64(value_(input).data());
}

void Cipher::seal(const Code& code, const HostPacket& packet, uint64_t count, const Serial& serial) const {
  std::memcpy(code.nonce(), derive(kNonce, serial.tag, count).data(), 4);
  uint64_t value = authenticator(code, packet);
  uint64_t number = (initial_number_ + serial.position) & position_mask();
  if (scheme_.senders > 1) number |= uint64_t{serial.tag} << scheme_.position_bits();

  if (blowfish_)
    return store64(code.block(), blowfish_->encrypt(value << 32 | map_bytes(chain(number), substitute_)));
  Block block;
  store64(&block[0], value);
  store64(&block[8], chain(number));
  std::memcpy(code.block(), seal_block_(block).data(), kBlockSize);
}

std::optional<Serial> Cipher::open(const Code& code, const HostPacket& packet) const {
  uint64_t value = 0;
  uint64_t number = 0;
  if (blowfish_) {
    uint64_t block = blowfish_->decrypt(load64(code.block()));
    value = block >> 32;
    number = static_cast<uint32_t>(unchain(map_bytes(block, restore_)));
  } else {
    Block block = open_block_(load_raw<Block>(code.block()));
    value = load64(&block[0]);
    number = unchain(load64(&block[8]));
  }
  unsigned tag = scheme_.senders > 1 ? number >> scheme_.position_bits() : 0;
  if (value != authenticator(code, packet) || tag >= scheme_.senders) return std::nullopt;
  return Serial{tag, (number - initial_number_) & position_mask()};
}

}  // namespace passgate::fpac
