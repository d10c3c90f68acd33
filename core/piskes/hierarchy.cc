#include "core/piskes/hierarchy.hh"

#include <openssl/crypto.h>
#include <openssl/evp.h>

#include <algorithm>
#include <vector>

#include "core/crypto/ciphers.hh"

namespace passgate::piskes {
namespace {

constexpr std::string_view kSalt = "Derive DRKey Key";
constexpr int kRounds = 1000;

Block cbc_mac(const Block& key, const Block* blocks, size_t count) {
  Aes128 aes(key);
  Block state{};
  for (size_t block = 0; block < count; block++) {
    for (size_t i = 0; i < kBlockSize; i++) state[i] ^= blocks[block][i];
    state = aes(state);
  }
  return state;
}

Block for_host(const Block& key, input::Type type, const Address& given) {
  Address host = unmapped(given);
  Block blocks[2]{};
  input::write_host(type, host, blocks[0], blocks[1]);
  return cbc_mac(key, blocks, input::host_blocks(host.v6));
}

Block for_generic_host(const Block& key, input::Type type, Protocol protocol, const Address& given) {
  Address host = unmapped(given);
  uint8_t bytes[2 * kBlockSize]{type};
  store16(bytes + 1, protocol);
  bytes[3] = input::address_type(host.v6);
  host.store(bytes + 4);
  Block blocks[2] = {load_raw<Block>(bytes), load_raw<Block>(bytes + kBlockSize)};
  return cbc_mac(key, blocks, input::host_blocks(host.v6));
}

}  // namespace

SecretValue derive_secret_value(std::string_view master_secret, Protocol protocol, Epoch epoch) {
  std::vector<uint8_t> password(8 + master_secret.size() + 10);
  store64(password.data(), master_secret.size());
  uint8_t* rest = std::copy(master_secret.begin(), master_secret.end(), password.data() + 8);
  store16(rest, protocol);
  store32(rest + 2, epoch.begin);
  store32(rest + 6, epoch.end);

  SecretValue secret{};
  require_openssl(PKCS5_PBKDF2_HMAC(reinterpret_cast<const char*>(password.data()), password.size(),
                                    reinterpret_cast<const uint8_t*>(kSalt.data()), kSalt.size(), kRounds,
                                    EVP_sha256(), kBlockSize, secret.bytes.data()) == 1);
  OPENSSL_cleanse(password.data(), password.size());
  return secret;
}

AsAsKey derive_as_as(const SecretValue& secret, AsId subject) {
  Block block;
  input::write_as(subject, block);
  return {cbc_mac(secret.bytes, &block, 1)};
}

AsHostKey derive_as_host(const AsAsKey& key, const Address& subject_host) {
  return {for_host(key.bytes, input::kAsHost, subject_host)};
}

HostAsKey derive_host_as(const AsAsKey& key, const Address& issuer_host) {
  return {for_host(key.bytes, input::kHostAs, issuer_host)};
}

AsHostKey derive_generic_as_host(const AsAsKey& key, Protocol protocol, const Address& subject_host) {
  return {for_generic_host(key.bytes, input::kAsHost, protocol, subject_host)};
}

HostAsKey derive_generic_host_as(const AsAsKey& key, Protocol protocol, const Address& issuer_host) {
  return {for_generic_host(key.bytes, input::kHostAs, protocol, issuer_host)};
}

HostHostKey derive_host_host(const HostAsKey& key, const Address& subject_host) {
  return {for_host(key.bytes, input::kHostHost, subject_host)};
}

}  // namespace passgate::piskes
