// The core takes the frames of tests/cll/golden.toml, which the model made at kDawn for hosts 1 and 2.
#include <gtest/gtest.h>

#include <numeric>

#include "core/lan/cll/testing.hh"
#include "core/testing.hh"

namespace passgate::cll {
namespace {

constexpr char kRequestHex[] =
    "ffffffffffff02000000000188b5010100010a00000218fae27693b40000000102030405060708090a0b0c0d0e0f5dfe"
    "dd3b6bd47f6fa28ee15d969d5bb0ea53774d488bdaf9df1c6e0124b3ef2201000200000000010a000001000000000000"
    "000000000000000000000000000100000000000000000000000000000000000000008a88e3dd7409f195fd52db2d3cba"
    "5d72ca6709bf1d94121bf3748801b40f6f5ce534fc887fb4b74d7ce4c871d9891aa72c6fdec9688e38e5e15e00aa7df9"
    "cfd85f8dec48f5eec630c0c15e8e3c7c0286c2de402887b48e55b26af4809d82490e3ff72f97cff93dce76bf20b2d683"
    "4968be9726ea66e665b55b0ca3475bf5cc3cff4abe41718072f10c5add83fe2b2525eff8a39445b086bd3fc18e0d5802"
    "100a";
constexpr char kReplyHex[] =
    "02000000000102000000000288b5010200010000000018fae27693b40000000102030405060708090a0b0c0d0e0fac01"
    "b2209e86354fb853237b5de0f4fab13c7fcbf433a61c019369617fecf10b01000200000000020a000002000000000000"
    "000000000000000000000000000100000000000000000000000000000000000000008139770ea87d175f56a35466c34c"
    "7ecccb8d8a91b4ee37a25df60f5b8fc9b394de48ba740d87fd0fd3846a1ca47f63dc49e7f182a3fecb0aaba46cfb7afd"
    "bdd3794e48a808b008a9399100408cde7dd0d9a3c4475f9a2a25877b96d95cf44203787ca88f9d541dd0fcc9728f295c"
    "f99b28c5b4a805728b012fda9fcd6a0469749397f8825d96b81feb5acffe3f6d2dfd8ccf8d0b331fb3b8f305f73b71bc"
    "e206";
constexpr char kAuthenticatedHex[] =
    "02000000000202000000000188b5010338515a28000000000000000038787c0b099cace79e51495b3d08414708004500"
    "002600010000401166c40a0000010a000002003500090012beb9706c61696e2074657874";
constexpr char kEncryptedHex[] =
    "02000000000202000000000188b5010338515a280000000000000001d91a69acfc80b1f1b4e92d11cb2edae579c34338"
    "5831aa71bb464f8cf850cd0fa6cb97a9f74bd588e7f46c22b6c452c44095f2da27176b90";
constexpr char kSignedHex[] =
    "ffffffffffff02000000000188b501040100002818fae27693b40000972f866aff5fedf12f09142e8eccad8a295f75d8"
    "42f8142c560ff78de68c652397cc82652e6d636b68a5cf44b66715469108d63b9959c56f3c629c67a7b02d0101000200"
    "000000010a00000100000000000000000000000000000000000000010000000000000000000000000000000000000000"
    "8a88e3dd7409f195fd52db2d3cba5d72ca6709bf1d94121bf3748801b40f6f5ce534fc887fb4b74d7ce4c871d9891aa7"
    "2c6fdec9688e38e5e15e00aa7df9cfd85f8dec48f5eec630c0c15e8e3c7c0286c2de402887b48e55b26af4809d82490e"
    "08004500002600010000401166c40a0000010a000002003500090012beb9706c61696e2074657874";

// The frame inside the last three, from its EtherType on.
constexpr char kBody[] = "08004500002600010000401166c40a0000010a000002003500090012beb9706c61696e2074657874";

Credential credential_in(const Bytes& handshake) {
  auto start = handshake.begin() + 78;
  return {start, start + kCertificateSize};
}

Frame at_dawn(Bytes& bytes) { return {bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, kDawn}; }

TEST(CllGolden, HostTwoAnswersTheRequestAndTakesTheBroadcast) {
  Key authority_seed, seed;
  std::iota(authority_seed.begin(), authority_seed.end(), 0);
  seed.fill(2);
  Stored last_sent{};
  std::vector<Record> records(8);
  Link link({}, SigningKey(authority_seed).public_key(), SigningKey(seed),
            {&last_sent, records.data(), records.size()});
  link.install(credential_in(from_hex(kReplyHex)));

  Bytes request = from_hex(kRequestHex), broadcast = from_hex(kSignedHex);
  Frame first = at_dawn(request), second = at_dawn(broadcast);
  Output output;
  link.receive(first, output);
  link.receive(second, output);
  EXPECT_EQ(first.reason, Reason::cll_request_ok);
  EXPECT_EQ(second.reason, Reason::cll_signed_ok);
  EXPECT_EQ(copy_of(second), from_hex(std::string("ffffffffffff020000000001") + kBody));

  // Its reply differs from the model's only in the fresh key, and so in the signature.
  Bytes reply = output.to_wire.at(0), golden = from_hex(kReplyHex);
  ASSERT_EQ(reply.size(), golden.size());
  std::copy_n(&golden[46], 32, &reply[46]);
  std::copy_n(golden.end() - 64, 64, reply.end() - 64);
  EXPECT_EQ(reply, golden);
}

TEST(CllGolden, TheSessionOpensBothKindsOfUnicast) {
  SessionKeys keys{hex_block("33a675cefe8d6a63374f15ab5ff0435b"),
                   hex_block("932aa451ccd75a942e6ed00b7503018b"),
                   {0x38, 0x51, 0x5a, 0x28}};
  for (bool encrypted : {false, true}) {
    Session session(keys, false, encrypted, {mac_of(1), ip_of(1), {}, false});
    Bytes bytes = from_hex(encrypted ? kEncryptedHex : kAuthenticatedHex);
    Frame frame = at_dawn(bytes);
    EXPECT_EQ(session.open(frame, {}), Reason::sound);
    EXPECT_EQ(copy_of(frame), from_hex(std::string("020000000002020000000001") + kBody));
  }
}

}  // namespace
}  // namespace passgate::cll
