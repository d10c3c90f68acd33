// Verification and stamping, by the same classes that the elements call.
#include <memory>

#include "bench/packets/traffic.hh"
#include "core/passport/stamper.hh"
#include "core/passport/table_update.hh"
#include "core/passport/verifier.hh"

namespace passgate::bench {
namespace {

using namespace passport;

// Of two million packets; the plan expects 0.1.
constexpr size_t kMostFalsePositives = 10;
constexpr size_t kSampleOneIn = 4093;

// A router's tables, loaded when they are first needed.
class Router {
 public:
  Router(const Internet& internet, unsigned hops) : internet_(internet), hops_(hops) {}

  State& state() {
    if (state_) return *state_;
    Settings settings;
    settings.as = kOurAs;
    for (const char* prefix : kOurPrefixes) settings.prefixes.push_back(Prefix::parse(prefix));
    state_ = std::make_unique<State>(settings);
    TableUpdate update(*state_);
    update.stage_routes("clear\n" + internet_.routes(hops_));
    update.stage_keys("clear\n" + internet_.keys());
    update.commit();
    return *state_;
  }

 private:
  const Internet& internet_;
  unsigned hops_;
  std::unique_ptr<State> state_;
};

void check_verdicts(const Packets& packets, const Arrivals& kind) {
  Reason good = kind.transit ? Reason::transit_ok : Reason::destination_ok;
  Reason bad = kind.transit ? Reason::bad_transit_mac : Reason::bad_destination_mac;
  size_t false_positives = 0;
  for (size_t number = 0; number < packets.size(); number++) {
    Reason reason = packets.reason(number);
    Reason unforged = kind.sequence && replayed(number) ? Reason::replay_duplicate : good;
    if (reason == (forged(number) ? bad : unforged)) continue;
    require(kind.sequence && reason == Reason::replay_duplicate && ++false_positives <= kMostFalsePositives,
            "packet " + std::to_string(number) + " got the reason " + std::string(name_of(reason)));
  }
}

void add_verify(Bench& bench, const std::string& name, const std::shared_ptr<Router>& router,
                const Arrivals& kind, AesKernel kernel = AesKernel::fastest) {
  struct Run {
    HugeVector<replay::Window> windows;
    std::unique_ptr<replay::Suppressor> suppressor;
    std::unique_ptr<Verifier> verifier;
  };
  auto run = std::make_shared<Run>();
  auto prepare = [=, &bench] {
    State& state = router->state();
    if (kind.sequence) {
      run->windows.assign(replay::kDefaultSources * replay::Windows::kSlotsPerSource, {});
      run->suppressor = std::make_unique<replay::Suppressor>(replay::Settings{}, Block{1},
                                                             run->windows.data(), run->windows.size());
    }
    state.replay = run->suppressor.get();
    state.settings.kernel = kernel;
    run->verifier = std::make_unique<Verifier>(state, ExternalPort{kNeighbor, {}, false, {}, {}});
    make_arrivals(bench.internet, kind, bench.packets);
  };
  auto verify = [=, &bench] {
    return bench.packets.feed(0, [&](Frame* frames, size_t count) { run->verifier->verify(frames, count); });
  };
  auto check = [=, &bench] {
    check_verdicts(bench.packets, kind);
    *run = {};
  };
  bench.cases.push_back({name, prepare, verify, check});
}

// Whether every MAC is what OpenSSL makes with the key of its AS on the route.
bool has_right_macs(const Internet& internet, const Stamped& packet, const Route& route) {
  auto openssl = Cmac::make(AesKernel::openssl);
  Asn previous = kOurAs;
  for (size_t slot = 0; slot <= packet.shim().slot_count(); slot++) {
    bool last = slot == packet.shim().slot_count();
    Asn as = last ? route.origin : route.transit.begin()[slot];
    uint32_t owner = std::find(internet.ases().begin(), internet.ases().end(), as) - internet.ases().begin();
    Block key = Internet::key(owner, true);
    CmacJob job;
    job.key = &key;
    MacInput input(packet);
    last ? input.write_for_destination(Internet::parity(owner), job)
         : input.write_for_transit(Internet::parity(owner), previous, job);
    openssl->run(job);
    if (!(last ? destination_field(packet.shim()) : slot_field(packet.shim(), slot)).matches(job.tag))
      return false;
    previous = as;
  }
  return true;
}

// Every packet's reason and slot count, and the MACs of a sample.
void check_stamps(const Bench& bench, const RouteTable& routes, unsigned hops) {
  Packets& packets = bench.packets;
  size_t size = Shim::size(0, hops - 2);
  for (size_t number = 0; number < packets.size(); number++) {
    Frame frame{packets.buffer(number) + kStampingRoom - size,
                static_cast<uint32_t>(packets.length(number) + size),
                {},
                {},
                0};
    Stamped packet{};
    bool right = packets.reason(number) == Reason::shim &&
                 parse_frame(frame, packet.outer) == Reason::sound && parse_shim(packet) &&
                 packet.shim().slot_count() == hops - 2 &&
                 (number % kSampleOneIn != 0 ||
                  has_right_macs(bench.internet, packet, routes.lookup(packet.outer.destination())));
    if (!right) throw std::runtime_error("packet " + std::to_string(number) + " has a wrong stamp");
  }
}

void add_stamp(Bench& bench, unsigned hops) {
  auto router = std::make_shared<Router>(bench.internet, hops);

  auto prepare = [=, &bench] {
    router->state();
    make_departures(bench.internet, bench.packets);
  };
  auto stamp = [=, &bench] {
    Stamper stamper(router->state(), 1500, false);
    std::vector<NewFrame> made;
    return bench.packets.feed(kStampingRoom,
                              [&](Frame* frames, size_t count) { stamper.stamp(frames, count, made); });
  };
  auto check = [=, &bench] { check_stamps(bench, router->state().tables.live().routes, hops); };
  bench.cases.push_back({"stamp-" + std::to_string(hops) + "-hops", prepare, stamp, check});
}

}  // namespace

void add_passport(Bench& bench) {
  auto router = std::make_shared<Router>(bench.internet, 0);
  // Each: IPv6, transit, sequence numbers, sources, hops.
  add_verify(bench, "verify", router, {});
  add_verify(bench, "verify-replay", router, {false, false, true});
  add_verify(bench, "verify-ipv6", router, {true});
  add_verify(bench, "verify-transit", router, {false, true});
  add_verify(bench, "verify-transit-replay", router, {false, true, true});
  add_verify(bench, "verify-transit-ipv6", router, {true, true});
  add_verify(bench, "verify-skewed", router, {false, false, false, Sources::skewed});
  add_verify(bench, "verify-one-key", router, {false, false, false, Sources::single});
  for (unsigned hops = 2; hops <= 8; hops++) {
    if (bench.quick && hops != 4) continue;
    add_stamp(bench, hops);
    add_verify(bench, "verify-" + std::to_string(hops) + "-hops", router,
               {false, false, false, Sources::uniform, hops});
  }
  if (!bench.quick) add_verify(bench, "verify-portable", router, {}, AesKernel::openssl);
}

}  // namespace passgate::bench
