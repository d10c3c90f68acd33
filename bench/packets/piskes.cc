// The DNS guard, by the same code that its element calls. Each query comes from a random address of a random
// prefix, has a random name, and is signed with its own key; the ASes are spread over two epochs.
//
//   piskes-verify   parses the frame, chooses the epoch, derives three keys, and checks the whole query's MAC
//   piskes-guard    also checks the origin in the full table, suppresses replays, remembers the query for its
//                   response, and rewrites it for the server. No response comes, so that table is always full
#include <fstream>
#include <memory>

#include "bench/packets/traffic.hh"
#include "core/passport/table_update.hh"
#include "core/piskes/dns_guard.hh"

namespace passgate::bench {
namespace {

using namespace piskes;
using namespace piskes::dns;

constexpr uint32_t kDay = 86400;
constexpr uint32_t kNoon = 20'000 * kDay + kDay / 2;
constexpr size_t kMostFalsePositives = 10;  // of two million; the plan expects 0.1
constexpr size_t kSampleOneIn = 4093;

// The server's AS. The routes are loaded when they are first needed.
class Site {
 public:
  explicit Site(const Internet& internet) : internet_(internet), routing_(settings()), state(routing_) {
    state.keys.write([](KeyStore& keys, const KeyStore*) {
      for (uint32_t day = kNoon / kDay - 1; day <= kNoon / kDay + 1; day++) {
        Epoch epoch{day * kDay, (day + 1) * kDay};
        keys.set(kDns, epoch, derive_secret_value("benchmark", kDns, epoch));
      }
    });
  }

  void load_routes() {
    if (routing_.tables.live().routes.size() > 0) return;
    passport::TableUpdate update(routing_);
    update.stage_routes("clear\n" + internet_.routes(0));
    update.commit();
  }

 private:
  static passport::Settings settings() {
    passport::Settings settings;
    settings.as = kOurAs;
    return settings;
  }

  const Internet& internet_;
  passport::State routing_;

 public:
  State state;
};

// www.NAME.com, of 12 to 27 bytes. A buffer leaves an IPv6 query room only for NAME, of 3 to 7.
uint8_t* write_name(uint8_t* at, bool v6, uint64_t random) {
  auto label = [&](std::string_view text) {
    *at++ = text.size();
    at = std::copy(text.begin(), text.end(), at);
  };
  if (!v6) label("www");
  label(std::string_view("abcdefghijklmnopq").substr(0, v6 ? 1 + random % 5 : 2 + random % 16));
  if (!v6) label("com");
  return at + 1;
}

// All but the MAC.
Query write_query(Frame& frame, const Address& client, Asn as, uint64_t random) {
  std::memset(frame.data, 0, Packets::kStride);
  store16(frame.data + 2 * kEthernetAddressSize, client.v6 ? ether_type::kIpv6 : ether_type::kIpv4);
  static const Address servers[] = {Address::parse("198.51.100.53"), Address::parse("2001:db8:100::53")};
  IpPacket ip = write_ip_header(frame.data + kEthernetHeaderSize, fixed_header_size(client.v6),
                                protocol::kUdp, 64, client, servers[client.v6]);
  Datagram datagram{ip, ip.payload()};
  store16(datagram.udp + udp::kSourcePort, random | 0x8000);
  store16(datagram.udp + udp::kDestinationPort, 53);

  uint8_t* start = datagram.payload();
  store16(start, random >> 16);
  store16(start + header::kQuestions, 1);
  store16(start + header::kAdditionals, 1);
  uint8_t* at = write_name(start + header::kSize, client.v6, random >> 32);
  store32(at, 0x0001'0001);  // type A, class IN
  write_opt(at + 4, option::kSize);
  at += 4 + opt::kSize;
  Message message{start, static_cast<uint32_t>(at + option::kSize - start), 0, 0, true, true};
  write_option_header(at, option::kSize);
  store16(at + option::kLength, message.length);
  store32(at + option::kAs, as);
  store64(at + option::kTimestamp, uint64_t{kNoon} * 1000 << 16);
  datagram.finish(frame, message.length);
  return {&frame, message, client.v6};
}

// One key at a time, by OpenSSL alone.
bool has_right_mac(const KeyStore& store, const Query& query) {
  const Message& message = query.message;
  const IpPacket ip = query.datagram().ip;
  std::optional<AsAsKey> first = store.first_level(kOurAs, message.as(), kDns, kNoon);
  if (!first) return false;
  KeyLanes::Blocks keys, tags;
  keys[0] = derive_host_host(derive_host_as(*first, ip.destination()), ip.source()).bytes;
  KeyLanes::Message covered{message.data, message.length - kBlockSize};
  KeyLanes::of(AesKernel::openssl).cmac(keys, &covered, tags, 1);
  return tags[0] == load_raw<Block>(message.mac());
}

// The keys come from the verifier itself, which is quick, so a sample is held against OpenSSL.
void make_queries(const Bench& bench, State& state, bool v6) {
  Packets& packets = bench.packets;
  const auto& networks = bench.internet.networks(v6);
  const KeyLanes& lanes = KeyLanes::of(state.kernel);
  View view(state);
  Random random(5);
  for (size_t first = 0; first < packets.size(); first += kMaxBatch) {
    size_t count = std::min(kMaxBatch, packets.size() - first);
    Frame frames[kMaxBatch];
    KeyLanes::Message covered[kMaxBatch];
    for (size_t i = 0; i < count; i++) {
      Internet::Host client = bench.internet.host(networks[random() % networks.size()], random);
      frames[i].data = packets.buffer(first + i);
      Message message =
          write_query(frames[i], client.address, bench.internet.ases()[client.owner], random()).message;
      covered[i] = {message.data, message.length - kBlockSize};
      packets.length(first + i) = frames[i].length;
    }
    Queries queries;
    verify({}, view, lanes, frames, count, queries);
    require(queries.keyed_count == count, "a query is malformed");
    KeyLanes::Blocks tags;
    lanes.cmac(queries.keys, covered, tags, count);
    for (size_t i = 0; i < count; i++) {
      uint8_t* mac = queries.keyed[i].message.mac();
      store_raw(mac, tags[i]);
      if ((first + i) % kSampleOneIn == 0)
        require(has_right_mac(view.keys, queries.keyed[i]), "a MAC is wrong");
      mac[1] ^= forged(first + i);
    }
  }
  for (size_t number = 0; number < packets.size(); number++) {
    if (!replayed(number)) continue;
    std::memcpy(packets.buffer(number), packets.buffer(number - 1), Packets::kStride);
    packets.length(number) = packets.length(number - 1);
  }
}

void check_verdicts(const Packets& packets, bool suppressed) {
  size_t false_positives = 0;
  for (size_t number = 0; number < packets.size(); number++) {
    Reason reason = packets.reason(number);
    Reason unforged = suppressed && replayed(number) ? Reason::dns_replayed : Reason::dns_verified;
    if (reason == (forged(number) ? Reason::dns_bad_mac : unforged)) continue;
    require(suppressed && reason == Reason::dns_replayed && ++false_positives <= kMostFalsePositives,
            "query " + std::to_string(number) + " got the reason " + std::string(name_of(reason)));
  }
}

// With the default settings, unless a run has more queries than those filters are sized for.
std::unique_ptr<Guard> make_guard(Site& site, size_t queries) {
  Settings settings;
  settings.freshness.rate = std::max<size_t>(settings.freshness.rate, queries / 11);
  return std::make_unique<Guard>(site.state, settings);
}

void pass(Guard& guard, Frame* frames, size_t count) {
  for (size_t i = 0; i < count; i++) frames[i].time += kNoon * kSecond;
  guard.check_queries(frames, count);
}

void add_verify(Bench& bench, const char* name, const std::shared_ptr<Site>& site, bool v6) {
  auto run = [=, &bench] {
    Settings settings;
    const KeyLanes& lanes = KeyLanes::of(site->state.kernel);
    return bench.packets.feed(0, [&](Frame* frames, size_t count) {
      Queries queries;
      verify(settings, View(site->state), lanes, frames, count, queries);
    });
  };
  bench.cases.push_back({name, [=, &bench] { make_queries(bench, site->state, v6); }, run,
                         [&bench] { check_verdicts(bench.packets, false); }});
}

void add_guard(Bench& bench, const std::shared_ptr<Site>& site) {
  auto guard = std::make_shared<std::unique_ptr<Guard>>();
  auto prepare = [=, &bench] {
    site->load_routes();
    *guard = make_guard(*site, bench.packets.size());
    make_queries(bench, site->state, false);
  };
  auto run = [=, &bench] {
    return bench.packets.feed(0, [&](Frame* frames, size_t count) { pass(**guard, frames, count); });
  };
  auto check = [=, &bench] {
    check_verdicts(bench.packets, true);
    guard->reset();
  };
  bench.cases.push_back({"piskes-guard", prepare, run, check});
}

int64_t anonymous_bytes() {
  std::ifstream totals("/proc/self/smaps_rollup");
  std::string word;
  while (totals >> word && word != "Anonymous:") {
  }
  int64_t kibibytes = 0;
  require(static_cast<bool>(totals >> kibibytes), "cannot read /proc/self/smaps_rollup");
  return kibibytes * 1024;
}

}  // namespace

void add_piskes(Bench& bench) {
  auto site = std::make_shared<Site>(bench.internet);
  add_verify(bench, "piskes-verify", site, false);
  if (!bench.quick) add_verify(bench, "piskes-verify-ipv6", site, true);
  add_guard(bench, site);
}

std::string weigh_guard(Bench& bench) {
  Site site(bench.internet);
  site.load_routes();
  make_queries(bench, site.state, false);
  int64_t without = anonymous_bytes();
  std::unique_ptr<Guard> guard = make_guard(site, bench.packets.size());
  int64_t idle = anonymous_bytes();
  auto step = [&](Frame* frames, size_t count) { pass(*guard, frames, count); };
  bench.packets.feed(0, step);
  check_verdicts(bench.packets, true);
  // The queries have lost their options, so they now meet the rate limits.
  bench.packets.feed(0, step);
  require(bench.packets.reason(0) == Reason::dns_sent_to_tcp,
          "a query without the option was not sent to TCP");
  int64_t busy = anonymous_bytes();
  return "{\"clients\": " + std::to_string(bench.packets.size()) +
         ", \"idle\": " + std::to_string(idle - without) + ", \"busy\": " + std::to_string(busy - without) +
         "}";
}

}  // namespace passgate::bench
