// What makes the classifier fast must change no verdict: batches, the shortcut, the index and the kernels.
#include <gtest/gtest.h>

#include "core/fpac/testing.hh"

namespace passgate::fpac {
namespace {

// The shortcut takes no tagged frame.
std::vector<Bytes> with_vlan_tags(std::vector<Bytes> packets) {
  for (Bytes& packet : packets) packet.insert(packet.begin() + 2 * kEthernetAddressSize, {0x81, 0, 0, 1});
  return packets;
}

Bytes packet_between(const Address& source, const Address& destination) {
  Bytes bytes = plain_packet(source.v6);
  IpPacket ip = passport::ip_of(bytes);
  ip.set_source(source);
  ip.set_destination(destination);
  ip.update_checksum();
  return bytes;
}

// Coded packets of both families, with and without Passport's shim or tunnel, some twice and many damaged.
std::vector<Bytes> rough_traffic(const std::string& table) {
  std::mt19937 random(1);
  Node sender(table);
  passport::Router router(1);
  std::vector<Bytes> traffic;
  while (traffic.size() < 20'000) {
    bool v6 = random() % 2;
    std::vector<Bytes> one{random() % 8 ? plain_packet(v6)
                                        : packet_between(passport::host(1, v6), passport::host(5, v6))};
    if (!v6 && random() % 8 == 0) {  // a fragment travels in a tunnel
      IpPacket plain = passport::ip_of(one[0]);
      store16(plain.header + ipv4::kFragment, ipv4::kMoreFragments);
      plain.update_checksum();
    }
    sender.stamp(one);
    if (random() % 2) passport::stamp(router, one);
    Bytes& packet = one.at(0);
    IpPacket ip = passport::ip_of(packet);
    if (random() % 2) packet[12 + random() % 80] ^= 1 << random() % 8;
    if (random() % 4) ip.update_checksum();
    if (random() % 16 == 0) packet.resize(14 + random() % (packet.size() - 14));
    traffic.insert(traffic.end(), random() % 8 ? 1 : 2, packet);
  }
  return traffic;
}

TEST(FpacClassify, NoVerdictDependsOnBatchesTheShortcutOrTheKernel) {
  for (const char* words : {"", "senders=3 tag=2", "attached", "profile=blowfish"}) {
    SCOPED_TRACE(words);
    // Tokens run out part of the way, so a wrong cost would show.
    std::string table = with_secret(std::string("burst=400000 ") + words) +
                        "reserve 10.0.0.0/8 1 to=10.0.0.0/8 rate=8 burst=50000 open\n";
    std::vector<Bytes> traffic = rough_traffic(table);
    std::vector<Reason> expected =
        Node(table, {passport::kDefaultProtocol, AesKernel::openssl}).classify(with_vlan_tags(traffic), 1);
    for (Reason reason : {Reason::fpac_ok, Reason::fpac_open, Reason::fpac_forged, Reason::fpac_replayed,
                          Reason::fpac_over_rate, Reason::unreserved})
      EXPECT_GT(std::count(expected.begin(), expected.end(), reason), 100) << name_of(reason);
    for (auto [kernel, batch] :
         {std::pair(AesKernel::vaes, kMaxBatch), {AesKernel::vaes, 1}, {AesKernel::aesni, 13}})
      EXPECT_TRUE(Node(table, {passport::kDefaultProtocol, kernel}).classify(traffic, batch) == expected)
          << batch;
  }
}

TEST(FpacClassify, AnUnroutableAddressInsideAReservationIsLeftAlone) {
  const char* cases[][3] = {{"169.0.0.0/8", "169.1.0.1", "169.254.0.1"},
                            {"126.0.0.0/7", "126.0.0.1", "127.0.0.1"},
                            {"fe00::/8", "fe00::1", "fe80::1"},
                            {"::/64", "::2", "::1"}};
  for (auto [prefix, routable, unroutable] : cases) {
    Address source = Address::parse(routable);
    std::string table = std::string("reserve ") + prefix +
                        " 7 to=" + (source.v6 ? "2001:db8::/32" : "10.0.0.0/8") +
                        " rate=9000 send=0 secret0=" + kSecret;
    std::vector<Bytes> packets(2, packet_between(source, passport::host(4, source.v6)));
    Node(table).stamp(packets);
    IpPacket ip = passport::ip_of(packets[1]);
    ip.set_source(Address::parse(unroutable));
    ip.update_checksum();
    EXPECT_EQ(Node(table).classify(packets, kMaxBatch), (std::vector{Reason::fpac_ok, Reason::unreserved}))
        << prefix;
  }
}

TEST(FpacIndex, FindsWhatAWalkThroughTheTableFinds) {
  std::mt19937_64 random(2);
  // Few bits vary, in both halves of an IPv6 address, so that prefixes overlap.
  auto address = [&](bool v6) {
    return Address{uint64_t{0x20} << 56 | (random() & 0x0011'1111'0000'0000),
                   v6 ? random() & 0x1100'0000'0000'0000 : 0, v6};
  };
  auto prefix = [&](bool v6) {
    auto length = static_cast<uint8_t>(16 + random() % (v6 ? 60 : 17));
    return Prefix{address(v6).masked(length), length};
  };
  std::string text;
  for (int i = 0; i < 1000; i++) {
    text += "reserve " + prefix(i % 2).to_string() + " " + std::to_string(random() % 4) +
            " to=" + prefix(i % 2).to_string() + " rate=1 secret0=" + kSecret + "\n";
  }
  Node node(text);
  Table::Reader table(node.table, 0);

  size_t matched = 0;
  for (int i = 0; i < 3000; i++) {
    Address source = address(i % 2), destination = address(i % 2);
    uint16_t number = random() % 4;
    auto first =
        std::find_if(table->reservations.begin(), table->reservations.end(), [&](const Reservation& each) {
          const Declaration& it = each.declared();
          return it.name.number == number && it.name.source.contains(source) &&
                 it.destination.contains(destination);
        });
    const Reservation* expected = first == table->reservations.end() ? nullptr : &*first;
    Bytes packet = packet_between(source, destination);
    Ends ends = Ends::of(passport::ip_of(packet).header, source.v6);
    ASSERT_EQ(table->coded.find(number, ends, [&](const Reservation& it) { return it.number() == number; }),
              expected);
    matched += expected != nullptr;
  }
  EXPECT_GT(matched, 300U);
  EXPECT_LT(matched, 2700U);
}

}  // namespace
}  // namespace passgate::fpac
