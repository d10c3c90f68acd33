#include "bench/packets/traffic.hh"

#include <cmath>
#include <numeric>

#include "core/net/tcp.hh"
#include "core/passport/mac.hh"
#include "core/replay/settings.hh"

namespace passgate::bench {
namespace {

using namespace passport;

constexpr size_t kShortestFrame = 60;

// Writes a frame whose IP payload is `extra` bytes and a TCP header.
IpPacket write_frame(uint8_t* at, uint8_t protocol, size_t extra, const Address& source,
                     const Address& destination, uint64_t ports) {
  size_t length = fixed_header_size(source.v6) + extra + tcp::kHeaderSize;
  std::memset(at, 0, std::max(kShortestFrame, kEthernetHeaderSize + length));
  store16(at + 2 * kEthernetAddressSize, source.v6 ? ether_type::kIpv6 : ether_type::kIpv4);
  IpPacket ip = write_ip_header(at + kEthernetHeaderSize, length, protocol, 64, source, destination);
  if (!ip.v6) ip.set_may_fragment(false);
  ip.update_checksum();
  store64(ip.payload() + extra, ports);
  store16(ip.payload() + extra + 12, 0x5010);  // an ACK
  return ip;
}

Internet::Host pick(const Internet& internet, bool v6, Sources sources, Random& random) {
  const auto& networks = internet.networks(v6);
  size_t number = random() % networks.size();
  if (sources == Sources::skewed) {
    number = static_cast<size_t>(std::pow(networks.size(), std::generate_canonical<double, 53>(random))) - 1;
  }
  return internet.host(networks[number], random);
}

Address our_host(bool v6) { return Address::parse(v6 ? "2001:db8:100::80" : "198.51.100.130"); }

}  // namespace

void make_arrivals(const Internet& internet, const Arrivals& kind, Packets& packets) {
  std::vector<Block> keys;
  for (uint32_t owner = 0; owner < internet.ases().size(); owner++)
    keys.push_back(Internet::key(owner, false));
  Random random(2);
  auto cmac = Cmac::make(AesKernel::fastest);
  Address ours = our_host(kind.v6);
  Internet::Host only = internet.host(internet.networks(kind.v6)[0], random);
  uint8_t flags = Shim::kVersion | (kind.sequence ? Shim::kSequence : 0);
  size_t slots = kind.hops - 2;

  CmacJob jobs[kMaxBatch];
  CmacJob* job_list[kMaxBatch];
  std::iota(job_list, std::end(job_list), jobs);
  MacField fields[kMaxBatch];
  for (size_t number = 0; number < packets.size(); number++) {
    Internet::Host source =
        kind.sources == Sources::single ? only : pick(internet, kind.v6, kind.sources, random);
    Address destination = kind.transit ? pick(internet, kind.v6, Sources::uniform, random).address : ours;
    Stamped packet{};
    packet.outer = write_frame(packets.buffer(number), kDefaultProtocol, Shim::size(flags, slots),
                               source.address, destination, random());

    packet.inner = packet.outer;  // unused: there are no tunnels
    packets.length(number) = kEthernetHeaderSize + packet.outer.length;

    Shim shim = packet.shim();
    shim.flags() = flags | (Internet::parity(source.owner) ? Shim::kParity : 0);
    shim.slot_count() = slots;
    shim.index() = kind.transit ? 0 : slots;
    shim.next_protocol() = protocol::kTcp;
    store32(shim.bytes + Shim::kNonceOffset, number % (1U << Shim::kCounterBits));
    if (kind.sequence)
      store32(shim.bytes + Shim::kSequenceOffset, Packets::time_of(number) / replay::kDefaultInterval);

    size_t lane = number % kMaxBatch;
    jobs[lane].key = &keys[source.owner];
    fields[lane] = kind.transit ? slot_field(shim, 0) : destination_field(shim);
    MacInput input(packet);
    kind.transit ? input.write_for_transit(0, kNeighbor, jobs[lane])
                 : input.write_for_destination(0, jobs[lane]);
    if (lane + 1 < kMaxBatch && number + 1 < packets.size()) continue;
    cmac->run(job_list, lane + 1);
    jobs[lane].tag[1] ^= forged(number);
    for (size_t i = 0; i <= lane; i++) fields[i].write(jobs[i].tag, 0);
  }
  for (size_t number = 0; kind.sequence && number < packets.size(); number++) {
    if (replayed(number)) std::memcpy(packets.buffer(number), packets.buffer(number - 1), Packets::kStride);
  }
}

void make_departures(const Internet& internet, Packets& packets) {
  Random random(3);
  Address ours = our_host(false);

  for (size_t number = 0; number < packets.size(); number++) {
    Internet::Host destination = pick(internet, false, Sources::uniform, random);
    write_frame(packets.buffer(number) + kStampingRoom, protocol::kTcp, 0, ours, destination.address,
                random());
    packets.length(number) = kShortestFrame;
  }
}

}  // namespace passgate::bench
