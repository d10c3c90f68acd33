#include "core/crypto/cmac.hh"

#include <gtest/gtest.h>

#include <algorithm>
#include <numeric>
#include <random>
#include <vector>

#include "core/testing.hh"

namespace passgate {
namespace {

// RFC 4493, section 4.
constexpr char kRfcKey[] = "2b7e151628aed2a6abf7158809cf4f3c";
constexpr char kRfcMessage[] =
    "6bc1bee22e409f96e93d7e117393172aae2d8a571e03ac9c9eb76fac45af8e51"
    "30c81c46a35ce411e5fbc1191a0a52eff69f2445df4f9b17ad2b417be66c3710";

constexpr AesKernel kKernels[] = {AesKernel::fastest, AesKernel::aesni, AesKernel::openssl};

TEST(Cmac, EveryKernelGivesTheTagsOfRfc4493) {
  struct Example {
    uint32_t blocks, tail;
    const char* tag;
  };
  Block key = hex_block(kRfcKey);
  Bytes message = from_hex(kRfcMessage);
  for (AesKernel kernel : kKernels) {
    for (Example example : {Example{1, 0, "070a16b46b4d4144f79bdd9dd04a287c"},
                            Example{2, 8, "dfa66747de9ae63030ca32611497c827"},
                            Example{1, 24, "dfa66747de9ae63030ca32611497c827"},
                            Example{4, 0, "51f0bebf7e3b9d92fc49741779363cfe"},
                            Example{1, 48, "51f0bebf7e3b9d92fc49741779363cfe"}}) {
      size_t head = example.blocks * kBlockSize;
      CmacJob job{{}, &key, message.data() + head, example.tail, example.blocks, {}, {}};
      std::copy_n(message.begin(), head, job.message);
      Cmac::make(kernel)->run(job);
      EXPECT_EQ(job.subkey, hex_block("fbeed618357133667c85e08f7236a8de"));
      EXPECT_EQ(job.tag, hex_block(example.tag)) << head << "+" << example.tail << " bytes";
    }
  }
}

TEST(Cmac, EveryKernelAgreesWithOpensslOnRandomBatches) {
  std::mt19937 random(1);
  auto fill = [&](uint8_t* at, size_t size) { std::generate_n(at, size, std::ref(random)); };
  auto results = [](AesKernel kernel, std::vector<CmacJob> jobs) {
    std::vector<CmacJob*> list(jobs.size());
    std::iota(list.begin(), list.end(), jobs.data());
    Cmac::make(kernel)->run(list.data(), list.size());
    std::vector<Block> blocks;
    for (const CmacJob& job : jobs) blocks.insert(blocks.end(), {job.tag, job.subkey});
    return blocks;
  };
  Bytes tails(1500);
  fill(tails.data(), tails.size());

  for (size_t round = 0; round < 500; round++) {
    std::vector<Block> keys(round % 70);  // every remainder of the lanes
    std::vector<CmacJob> jobs(keys.size());
    for (size_t i = 0; i < jobs.size(); i++) {
      fill(keys[i].data(), kBlockSize);
      uint32_t blocks = round % 2 ? 3 : 1 + random() % CmacJob::kMaxBlocks;
      uint32_t tail = round % 4 == 1 || random() % 10 ? 0 : random() % tails.size();
      jobs[i] = {{}, &keys[i], tails.data() + tails.size() - tail, tail, blocks, {}, {}};
      fill(jobs[i].message, sizeof jobs[i].message);
    }
    std::vector<Block> expected = results(AesKernel::openssl, jobs);
    ASSERT_EQ(results(AesKernel::fastest, jobs), expected) << round;
    ASSERT_EQ(results(AesKernel::aesni, jobs), expected) << round;
  }
}

TEST(Cmac, TheFastestKernelIsAesniWhereTheProcessorHasIt) {
#if defined(__x86_64__)
  const char* expected = __builtin_cpu_supports("aes") ? "aesni" : "openssl";
#else
  const char* expected = "openssl";
#endif
  EXPECT_STREQ(Cmac::make(AesKernel::fastest)->name(), expected);
  EXPECT_STREQ(Cmac::make(AesKernel::aesni)->name(), expected);
  EXPECT_LE(Cmac::make(AesKernel::aesni)->width(), 128U);
  EXPECT_STREQ(Cmac::make(AesKernel::openssl)->name(), "openssl");
}

}  // namespace
}  // namespace passgate
