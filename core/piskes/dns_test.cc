// The key hierarchy, its kernels and tables, and what of the guard needs a sanitizer or its insides.
// tests/piskes/test_dns_guard.py holds the guard against its model.
#include <gtest/gtest.h>

#include <random>

#include "core/piskes/dns_testing.hh"

namespace passgate::piskes::dns {
namespace {

constexpr AesKernel kKernels[] = {AesKernel::vaes, AesKernel::aesni, AesKernel::openssl};

SecretValue secret_of(std::string_view hex, Protocol protocol) {
  Bytes master = from_hex(hex);
  return derive_secret_value(std::string(master.begin(), master.end()), protocol, {0, 1});
}

TEST(Hierarchy, GivesScionsEightKnownAnswers) {
  constexpr AsId kAs = 0x0001ff0000000112;
  constexpr char kFirst[] = "00010203040506070001020304050607", kSecond[] = "000102030405060711";
  Address source = Address::parse("127.0.0.2"), destination = Address::parse("127.0.0.1");

  EXPECT_EQ(secret_of(kFirst, kGeneric).bytes, hex_block("c3b4843c990314f9ac554f9b781cdeb7"));
  EXPECT_EQ(derive_as_as(secret_of(kFirst, kScmp), kAs).bytes, hex_block("a823f5b956de7c0cbc5a6942f5b6fc10"));

  AsAsKey specific = derive_as_as(secret_of(kSecond, kScmp), kAs);
  HostAsKey host_as = derive_host_as(specific, source);
  EXPECT_EQ(derive_as_host(specific, destination).bytes, hex_block("b5a756caa2e030f3a2b6dbfb03e03eb0"));
  EXPECT_EQ(host_as.bytes, hex_block("4cca42cd61ec9f84802b65f7774e9854"));
  EXPECT_EQ(derive_host_host(host_as, destination).bytes, hex_block("164fc8460825bc1abf88b4689c70f559"));

  AsAsKey generic = derive_as_as(secret_of(kSecond, kGeneric), kAs);
  host_as = derive_generic_host_as(generic, 10000, source);
  EXPECT_EQ(derive_generic_as_host(generic, 10000, destination).bytes,
            hex_block("2bc8fbb9455531a804cf7fd5e5e512a4"));
  EXPECT_EQ(host_as.bytes, hex_block("3341fe339ec9492dd15509ce3a08b960"));
  EXPECT_EQ(derive_host_host(host_as, destination).bytes, hex_block("f7f4d42ced8b7d040be51b2f6837f886"));

  EXPECT_EQ(derive_host_as(specific, Address::parse("::ffff:127.0.0.2")).bytes,
            derive_host_as(specific, source).bytes);
}

TEST(KeyLanes, EveryKernelAgreesWithOpensslOnRandomBatches) {
  std::mt19937 random(1);
  auto fill = [&](auto& bytes) { std::generate(bytes.begin(), bytes.end(), std::ref(random)); };
  for (size_t round = 0; round < 330; round++) {
    size_t count = round % (kMaxBatch + 1);
    KeyLanes::Blocks start{}, first{}, second{};
    std::deque<ExpandedKey> roots;
    std::vector<const ExpandedKey*> root_list;
    std::vector<uint64_t> numbers;
    std::vector<Bytes> texts(count);
    struct alignas(32) {
      uint64_t before;
      std::array<KeyLanes::Message, kMaxBatch> list;  // aligned no better than it must be
    } misaligned{};
    auto& messages = misaligned.list;
    for (size_t i = 0; i < count; i++) {
      for (Block* each : {&start[i], &first[i], &second[i]}) fill(*each);
      root_list.push_back(&roots.emplace_back(second[i]));
      numbers.push_back(random() % count);
      texts[i].resize(kBlockSize + 1 + (round % 5 == 0 ? round / 5 : random() % (random() % 20 ? 70 : 1500)));
      fill(texts[i]);
      messages[i] = {texts[i].data(), texts[i].size()};
    }
    uint32_t longer = round % 4 ? random() : 0;
    auto results = [&](AesKernel kernel) {
      const KeyLanes& lanes = KeyLanes::of(kernel);
      KeyLanes::Blocks keys = start, tags{};
      lanes.encrypt(root_list.data(), numbers.data(), keys, count);
      lanes.cbc_mac(keys, first, second, longer, count);
      lanes.cmac(keys, messages.data(), tags, count);
      return std::vector(tags.begin(), tags.begin() + count);
    };
    std::vector<Block> expected = results(AesKernel::openssl);
    ASSERT_EQ(results(AesKernel::vaes), expected) << round;
    ASSERT_EQ(results(AesKernel::aesni), expected) << round;
  }
}

std::string key_line(std::string_view head, uint32_t begin, char digit) {
  return std::string(head) + " " + std::to_string(begin) + " " + std::to_string(begin + 100) + " " +
         std::string(32, digit) + "\n";
}

// The first byte of the key, or -1.
int key_at(Site& site, AsId issuer, AsId subject, uint64_t second) {
  std::optional<AsAsKey> key = View(site.state).keys.first_level(issuer, subject, 7, second);
  return key ? key->bytes[0] : -1;
}

TEST(KeyStore, APairsEpochIsShiftedByItsOffset) {
  EXPECT_EQ(pair_hash(1, 0), 0xE220A839);  // SplitMix64's first two outputs
  EXPECT_EQ(pair_hash(2, 0), 0x6E789E6AU);
  Site site;
  site.load(key_line("key 9 64500 7", 1100, '2') + key_line("key 9 64500 7", 1000, '1'));
  uint32_t offset = pair_hash(9, 64500) % 100;
  ASSERT_GT(offset, 0U);
  for (auto [second, expected] :
       {std::pair{999, -1}, {1000, 0x11}, {1099, 0x11}, {1100, 0x22}, {1199, 0x22}, {1200, -1}})
    EXPECT_EQ(key_at(site, 9, 64500, second + offset), expected) << second;
  EXPECT_EQ(key_at(site, 64500, 9, 1150), -1);

  site.load("expire 1199");
  EXPECT_EQ(site.state.keys.live().key_count(), 2U);
  site.load("expire 1200");
  EXPECT_EQ(site.state.keys.live().key_count(), 1U);
}

TEST(KeyStore, KeepsTheLatestEpochs) {
  Site site(2);
  for (uint32_t begin = 0; begin < 2000; begin += 100) site.load(key_line("key 9 64500 7", begin, '1'));
  site.load(key_line("key 9 64500 7", 1900, '2'));
  uint32_t offset = pair_hash(9, 64500) % 100;
  EXPECT_EQ(site.state.keys.live().key_count(), KeyStore::kMaxEpochs);
  EXPECT_EQ(key_at(site, 9, 64500, 399 + offset), -1);
  EXPECT_EQ(key_at(site, 9, 64500, 400 + offset), 0x11);
  EXPECT_EQ(key_at(site, 9, 64500, 1900 + offset), 0x22);
}

TEST(KeyUpdate, ABadLineIsNamedWithoutItsKeyAndDiscardsAllThatIsStaged) {
  std::string key(32, 'a'), many;
  for (int protocol = 0; protocol < 256; protocol++)
    many += key_line("secret " + std::to_string(protocol), 0, '1');
  const std::pair<std::string, std::string> cases[] = {
      {"secret 1 5 5 " + key, "line 1: an epoch must end after it begins"},
      {"\nsecret 1 5 6 " + key + "a", "line 2: 'secret' needs 32 hexadecimal digits"},
      {"secret 1 5 " + key, "line 1: 'secret' takes PROTOCOL BEGIN END HEX"},
      {"key 1 2 1 5 6 " + key, "line 1: neither of the key's ASes is ours"},
      {"clear", "line 1: 'clear' must be the first change"},
      {many, "line 256: the table is limited to 256 protocols"}};
  Site site;
  for (const auto& bad : cases) {
    site.update.stage(key_line("key 9 64500 7", 0, '1'));
    EXPECT_EQ(error_of([&] { site.update.stage(bad.first); }), bad.second);
    site.update.commit();
    EXPECT_EQ(site.state.keys.live().key_count(), 0U);
  }
  for (const std::string& misplaced : {key, "secret " + key + " 1 2 3", "key " + key + " 1 2 3 4 5"})
    EXPECT_EQ(error_of([&] { site.update.stage(misplaced); }).find("aaaa"), std::string::npos);
}

TEST(Freshness, AMessageFromTheFutureIsRememberedUntilItIsStaleAtAnyPhaseOfTheFilters) {
  constexpr uint64_t kWindow = 20;  // milliseconds
  for (uint64_t first = 1000; first < 1000 + 4 * kWindow + 4; first++) {
    Freshness freshness({kWindow * kMillisecond, 1000}, 1);
    for (uint64_t now = first; now <= first + 2 * kWindow + 1; now++) {
      Freshness::Message message{
          Block{1}, first + kWindow, now * kMillisecond + (now > first) * (kMillisecond - 1), {}};
      freshness.check(&message, 1, 0);
      auto later = now > first + 2 * kWindow ? Freshness::Answer::stale : Freshness::Answer::duplicate;
      ASSERT_EQ(message.answer, now == first ? Freshness::Answer::fresh : later) << first << " " << now;
    }
  }
}

TEST(Pending, AFullSetGivesUpItsOldest) {
  Pending pending(4);
  for (uint32_t name = 1; name <= 5; name++) pending.add(name, name).as = name;
  EXPECT_EQ(pending.evicted(), 1U);
  EXPECT_FALSE(pending.take(1, 6));
  EXPECT_EQ(pending.take(5, 6).value_or(Pending::Entry{}).as, 5U);
  EXPECT_FALSE(pending.take(5, 6));
  EXPECT_FALSE(pending.take(2, 2 + Pending::kLifetime));
}

TEST(Guard, EveryKernelGivesTheGoldenResponse) {
  for (AesKernel kernel : kKernels) {
    Site site(1, kernel);
    Guard guard(site.state, small());
    Bytes query = from_hex(kQuery), response = from_hex(kResponse);
    EXPECT_EQ(ask(guard, query), Reason::dns_verified);
    EXPECT_EQ(answer(guard, response), Reason::dns_signed);
    EXPECT_EQ(response, from_hex(kSigned));
  }
}

TEST(Guard, NoMutationIsReadOutOfBoundsOrGetsALongerReply) {
  Site site;
  Settings settings = small();
  settings.suppress_replays = false;
  settings.reply_rate = 1'000'000;
  Guard guard(site.state, settings);
  std::mt19937 random(2);
  auto mutate = [&](Bytes bytes) {
    constexpr size_t kIp = kEthernetHeaderSize, kUdp = kIp + ipv4::kHeaderSize;
    if (random() % 3 == 0) bytes.resize(kUdp + udp::kSize + random() % (bytes.size() - kUdp - udp::kSize));
    store16(&bytes[kIp + ipv4::kLength], bytes.size() - kIp);
    store16(&bytes[kUdp + udp::kLength], bytes.size() - kUdp);
    for (size_t left = random() % 3; left > 0; left--)
      bytes[random() % bytes.size()] = random() % 2 ? random() : random() % 3;
    IpPacket{&bytes[kIp], 0, ipv4::kHeaderSize, false}.update_checksum();
    return bytes;
  };
  const Bytes good_query = from_hex(kQuery), good_response = from_hex(kResponse);
  std::set<Reason> seen;
  for (int round = 0; round < 30'000; round++) {
    Bytes query = mutate(good_query), response = mutate(good_response);
    size_t size = query.size();
    seen.insert(ask(guard, query));
    ASSERT_LE(query.size(), size);
    seen.insert(answer(guard, response));
  }
  for (Reason reason : {Reason::dns_verified, Reason::dns_bad_mac, Reason::dns_malformed,
                        Reason::dns_sent_to_tcp, Reason::dns_signed, Reason::dns_signed_truncated})
    EXPECT_TRUE(seen.count(reason)) << name_of(reason);
}

}  // namespace
}  // namespace passgate::piskes::dns
