#include "core/crypto/aes_pair.hh"

#include <gtest/gtest.h>

#include <algorithm>
#include <deque>
#include <random>

#include "core/crypto/ciphers.hh"

namespace passgate {
namespace {

TEST(AesPair, EveryKernelAgreesWithOpenssl) {
  std::mt19937 random(1);
  auto draw = [&] {
    Block block;
    std::generate(block.begin(), block.end(), std::ref(random));
    return block;
  };
  for (AesKernel kernel : {AesKernel::vaes, AesKernel::aesni, AesKernel::openssl}) {
    SCOPED_TRACE(name_of(available(kernel)));
    std::deque<AesPair> pairs;
    std::vector<AesPair::Job> jobs;
    std::vector<Block> expected;
    for (int i = 0; i < 200; i++) {
      Block keys[] = {draw(), draw()};
      const AesPair& pair = pairs.emplace_back(keys[0], keys[1], kernel);
      jobs.push_back({{draw(), draw()}, &pair});
      for (unsigned key : {0, 1}) {
        const Block& plain = jobs.back().blocks[key];
        expected.push_back(Aes128(keys[key])(plain));
        ASSERT_EQ(pair.encrypt(key, plain), expected.back());
        ASSERT_EQ(pair.decrypt(key, expected.back()), plain);
      }
    }
    AesPair::encrypt(jobs.data(), jobs.size(), kernel);
    for (size_t i = 0; i < expected.size(); i++) ASSERT_EQ(jobs[i / 2].blocks[i % 2], expected[i]);
  }
}

TEST(AesPair, OpensslIsUsedWhereItIsAskedFor) {
  EXPECT_EQ(available(AesKernel::openssl), AesKernel::openssl);
}

}  // namespace
}  // namespace passgate
