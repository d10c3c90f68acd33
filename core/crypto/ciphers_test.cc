#include "core/crypto/ciphers.hh"

#include <gtest/gtest.h>

#include "core/net/bytes.hh"
#include "core/testing.hh"

namespace passgate {
namespace {

// FIPS 197, appendix C.1
TEST(Ciphers, AesMatchesThePublishedVector) {
  Block key = hex_block("000102030405060708090a0b0c0d0e0f");
  Block plain = hex_block("00112233445566778899aabbccddeeff");
  Block sealed = hex_block("69c4e0d86a7b0430d8cdb78070b4c55a");
  Block batch[] = {plain, {}, plain};
  Aes128(key).apply(batch, 3);
  EXPECT_EQ(batch[0], sealed);
  EXPECT_EQ(batch[2], sealed);
  EXPECT_EQ(Aes128(key, Aes128::Direction::decrypt)(sealed), plain);
}

// The 16-byte key of the set_key series in Blowfish's reference vectors
TEST(Ciphers, BlowfishMatchesThePublishedVector) {
  Blowfish cipher(hex_block("F0E1D2C3B4A5968778695A4B3C2D1E0F"));
  EXPECT_EQ(cipher.encrypt(0xFEDCBA9876543210), 0x93142887EE3BE15C);
  EXPECT_EQ(cipher.decrypt(0x93142887EE3BE15C), 0xFEDCBA9876543210);
}

}  // namespace
}  // namespace passgate
