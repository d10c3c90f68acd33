#include "core/piskes/dns_verifier.hh"

#include <gtest/gtest.h>
#include <random>

#include "core/piskes/dns_testing.hh"

namespace passgate::piskes::dns {
namespace {

constexpr Asn kPassportPeer = 4'200'000'000;

// From a random host of a random AS, at a time that our epochs may not cover.
Bytes random_query(std::mt19937_64& random) {
  Bytes name(3 + random() % 62, 'a');
  name[0] = name.size() - 2;
  name.back() = 0;
  bool v6 = random() % 3 == 0;
  Bytes bytes = query_for(v6, name);
  IpPacket ip{&bytes[kEthernetHeaderSize], 0, ipv4::kHeaderSize, v6};
  store16(ip.header + (v6 ? ipv6::kDestination : ipv4::kDestination) - 2, random());  // the source's end
  ip.update_checksum();
  uint8_t* fields = &bytes[bytes.size() - option::kSize];
  store16(fields + option::kLength, bytes.size() - kEthernetHeaderSize - fixed_header_size(v6) - udp::kSize);
  store32(fields + option::kAs, random() % 8 ? random() : kPassportPeer);
  store64(fields + option::kTimestamp, (kNow / kMillisecond - 130'000'000 + random() % 260'000'000) << 16);
  if (random() % 8 == 0) bytes.insert(bytes.begin() + 2 * kEthernetAddressSize, {0x81, 0, 0, 1});
  return bytes;
}

// One key at a time, with OpenSSL. Returns whether there is a key.
bool sign(const KeyStore& store, Frame frame) {
  Query query{};
  EXPECT_EQ(parse_query({}, frame, query), Reason::sound);
  const Message& message = query.message;
  std::optional<AsAsKey> first =
      store.first_level(store.own(), message.as(), kDns, message.timestamp() / 1000);
  if (!first) return false;
  IpPacket ip = query.datagram().ip;
  KeyLanes::Blocks keys{}, tags{};
  keys[0] = derive_host_host(derive_host_as(*first, ip.destination()), ip.source()).bytes;
  KeyLanes::Message covered{message.data, message.length - kBlockSize};
  KeyLanes::of(AesKernel::openssl).cmac(keys, &covered, tags, 1);
  store_raw(message.mac(), tags[0]);
  return true;
}

TEST(DnsVerifier, JudgesEachQueryOfAMixedBatchByItsOwnKey) {
  std::mt19937_64 random(1);
  Site site;
  site.load("key 64500 " + std::to_string(kPassportPeer) + " 65053 1799884800 1800057600 " +
            std::string(32, '7'));
  View view(site.state);
  std::map<Reason, size_t> seen;
  for (size_t round = 0; round < 3 * (kMaxBatch + 1); round++) {
    size_t count = round % (kMaxBatch + 1);
    std::vector<Bytes> packets(count);
    std::vector<Frame> frames;
    std::vector<Reason> expected;
    for (Bytes& bytes : packets) {
      bytes = random_query(random);
      frames.push_back({bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, 0});
      bool keyed = sign(view.keys, frames.back()), forged = random() % 5 == 0;
      bytes[bytes.size() - 1 - random() % kBlockSize] ^= forged;
      expected.push_back(!keyed   ? Reason::dns_no_secret
                         : forged ? Reason::dns_bad_mac
                                  : Reason::dns_verified);
      seen[expected.back()]++;
    }
    for (AesKernel kernel : {AesKernel::vaes, AesKernel::aesni, AesKernel::openssl}) {
      std::vector<Frame> batch = frames;
      Queries queries;
      verify({}, view, KeyLanes::of(kernel), batch.data(), count, queries);
      for (size_t i = 0; i < count; i++) ASSERT_EQ(batch[i].reason, expected[i]) << round << " " << i;
    }
  }
  for (Reason reason : {Reason::dns_verified, Reason::dns_bad_mac, Reason::dns_no_secret})
    EXPECT_GT(seen[reason], 100U);
}

}  // namespace
}  // namespace passgate::piskes::dns
