#include "core/passport/stamper.hh"

#include <numeric>
#include <utility>

#include "core/hot_path.hh"
#include "core/net/fragment.hh"
#include "core/net/icmp.hh"
#include "core/prefetch.hh"

namespace passgate::passport {
namespace {

Exit exit_for(const Plan& plan) { return plan.hand_back ? Exit::aside : Exit::onward; }

// An outer header repeats the packet's FPAC code, so that routers on the way still see it.
size_t overhead_for(const Plan& plan, const IpPacket& ip) {
  fpac::Code code = plan.tunnelled() ? fpac::find_code(ip) : fpac::Code{};
  return plan.overhead(ip.v6) + (code ? fpac::bare_overhead(code.size, ip.v6) : 0);
}

// Each of these makes room for the shim, and fills in its flags and next protocol.
IpPacket open_shim(const Plan& plan, Frame& frame, IpPacket ip, uint8_t shim_protocol) {
  size_t size = plan.overhead(ip.v6);
  Shim shim{frame.insert(ip.payload(), size)};
  ip.header -= size;
  shim.flags() = plan.flags | (ip.may_fragment() ? Shim::kMayFragment : 0);
  shim.next_protocol() = std::exchange(ip.protocol(), shim_protocol);
  ip.set_length(ip.length + size);
  return ip;
}

Stamped open_tunnel(const Plan& plan, Frame& frame, const IpPacket& inner, uint8_t shim_protocol) {
  size_t size = overhead_for(plan, inner);
  // Linux counts a handed-back packet's hop a second time.
  uint8_t ttl = std::min(inner.ttl() + plan.hand_back, 255);
  IpPacket outer = write_ip_header(frame.insert(inner.header, size), inner.length + size, shim_protocol, ttl,
                                   inner.source(), plan.endpoint ? *plan.endpoint : inner.destination());
  if (inner.v6) {
    store32(outer.header, load32(inner.header));  // traffic class and flow label
  } else {
    outer.set_traffic_class(inner.traffic_class());
    store16(outer.header + ipv4::kId, load16(inner.header + ipv4::kId));
  }
  if (fpac::Code code = fpac::find_code(inner)) fpac::copy_code(code, outer);
  Shim shim{outer.payload()};
  shim.flags() = plan.flags;
  shim.next_protocol() = tunnel_protocol(inner.v6);
  return {outer, inner};
}

}  // namespace

Stamper::Stamper(State& state, uint32_t mtu, bool send_errors, size_t thread)
    : state_(state),
      thread_(thread),
      numbering_(state.numbering[thread]),
      mtu_(mtu),
      send_errors_(send_errors),
      cmac_(Cmac::make(state.settings.kernel)) {
  std::iota(job_list_, std::end(job_list_), jobs_);
}

void Stamper::stamp(Frame* frames, size_t count, std::vector<NewFrame>& made) {
  view_.emplace(state_, thread_);
  first_frame_ = frames;
  made_ = &made;
  run_hot([&] { stamp_batch(frames, count); });
  view_.reset();
}

// A stamp needs a chain of reads: the route's id, the route, each AS's id, and its key. Each stage starts the
// reads of the next, and the other groups' work fills the wait.
void Stamper::stamp_batch(Frame* frames, size_t count) {
  constexpr size_t kStages = 6;
  const View& view = *view_;
  size_t groups = (count + Group::kSize - 1) / Group::kSize;
  for (size_t step = 0; step + 1 < groups + kStages; step++) {
    auto stage = [&](size_t number, auto work) {
      if (step - number < groups) work(groups_[step - number]);
    };
    stage(0, [&](Group& group) {
      size_t first = step * Group::kSize;
      find_departures(frames + first, std::min(Group::kSize, count - first), group);
    });
    stage(1, [&](Group& group) {
      group.walk->finish();
      for (size_t i = 0; i < group.count; i++)
        prefetch_line(group.departures[i].route = &view.routes[group.walk->value(i)]);
    });
    stage(2, [&](Group& group) {
      for (const Departure& it : group) {
        view.keys.prefetch(it.route->origin);
        for (Asn as : it.route->transit) view.keys.prefetch(as);
      }
    });
    stage(3, [&](Group& group) {
      for (Departure& it : group) it.planned = it.plan.make(view, *it.route, it.ip.v6);
    });
    stage(4, [&](Group& group) {
      for (Departure& it : group) it.has_shim = add_shim(it);
    });
    stage(5, [&](Group& group) {
      for (const Departure& it : group) {
        if (it.has_shim) in_its_family(it.ip, [&](IpPacket ip) { seal(it.plan, {ip, ip}); });
      }
      write_macs();
    });
  }
}

void Stamper::find_departures(Frame* frames, size_t count, Group& group) {
  const View& view = *view_;
  size_t kept = 0;
  for (Frame* frame = frames; frame < frames + count; frame++) {
    Reason reason = find_ip(*frame, [&](uint8_t* at, size_t size, bool v6) {
      IpPacket ip;
      if (Reason fault = parse_ip(at, size, v6, ip); fault != Reason::sound) return fault;
      if (view.claims_shim(ip)) return Reason::has_shim;
      Claim claim = view.claim_on_source(ip);
      if (claim == Claim::none) return Reason::not_ours;
      if (ip.has_late_hop_by_hop()) return Reason::bad_header;
      Departure& departure = group.departures[kept];
      departure.vouched = claim == Claim::certain;
      departure.frame = frame;
      departure.ip = ip;
      group.destinations[kept++] = ip.destination();
      return Reason::sound;
    });
    if (reason != Reason::sound) frame->conclude(reason);
  }
  group.count = kept;
  group.walk.emplace(view.routes.ids(), group.destinations, kept);
}

// Returns whether the packet has got a plain shim, which is still to be sealed.
bool Stamper::add_shim(Departure& departure) {
  Frame& frame = *departure.frame;
  Plan& plan = departure.plan;
  if (departure.planned && !departure.vouched) plan.flags |= Shim::kDemoted;
  return in_its_family(departure.ip, [&](IpPacket ip) {
    if (!departure.planned || plan.tunnelled() || ip.is_fragment() ||
        ip.length + plan.overhead(ip.v6) > mtu_) {
      stamp_unusual(departure);
      return false;
    }
    departure.ip = open_shim(plan, frame, ip, state_.settings.protocol);
    complete_headers(plan, departure.ip, frame.time);
    frame.conclude(Reason::shim);
    return true;
  });
}

// For all that does not simply get a shim.
[[gnu::noinline]] void Stamper::stamp_unusual(Departure& departure) {
  Frame& frame = *departure.frame;
  const IpPacket& ip = departure.ip;
  Plan& plan = departure.plan;
  bool fragment = ip.is_fragment();
  if (fragment && state_.settings.demote_fragments) return frame.conclude(Reason::fragment_unstamped);
  if (!departure.planned) return frame.conclude(Reason::no_verifier);
  if (fragment) plan.use_tunnel();
  if (ip.length + overhead_for(plan, ip) > mtu_) return handle_oversize(frame, ip, plan);

  stamp_tunnelled(plan, frame, ip);
  frame.conclude(Reason::tunnel, exit_for(plan));
}

[[gnu::noinline]] void Stamper::handle_oversize(Frame& frame, const IpPacket& ip, const Plan& plan) {
  if ((ip.is_fragment() || ip.may_fragment()) && split_and_stamp(frame, ip, plan)) {
    return frame.conclude(Reason::split, Exit::replaced);
  }
  frame.conclude(Reason::too_big);
  if (!send_errors_) return;
  auto message = answer_too_big(frame, ip, state_.settings.local, mtu_ - overhead_for(plan, ip));
  if (!message.empty())
    made_->push_back({static_cast<size_t>(&frame - first_frame_), Exit::aside, std::move(message)});
}

bool Stamper::split_and_stamp(const Frame& frame, IpPacket ip, Plan plan) {
  // One FPAC code cannot serve several pieces. It goes from a copy, since a dropped frame stays unchanged.
  std::vector<uint8_t> copy(frame.data, ip.end());
  Frame whole{copy.data(), static_cast<uint32_t>(copy.size()), {}, {}, frame.time};
  ip.header = copy.data() + (ip.header - frame.data);
  while (fpac::Code code = fpac::find_code(ip)) fpac::remove_code(whole, ip, code);

  plan.use_tunnel();
  size_t overhead = plan.overhead(ip.v6);
  auto pieces = split_packet(whole, ip, mtu_ - overhead);
  for (std::vector<uint8_t>& bytes : pieces) {
    uint32_t length = bytes.size();
    bytes.insert(bytes.begin(), overhead, 0);  // exactly the headroom that stamping takes
    Frame piece{bytes.data() + overhead, length, {}, {}, frame.time};
    IpPacket piece_ip{};
    parse_frame(piece, piece_ip);
    stamp_tunnelled(plan, piece, piece_ip);
    // Moving a vector keeps its bytes where the pending MACs expect them.
    made_->push_back({static_cast<size_t>(&frame - first_frame_), exit_for(plan), std::move(bytes)});
  }
  return !pieces.empty();
}

void Stamper::stamp_tunnelled(const Plan& plan, Frame& frame, const IpPacket& ip) {
  Stamped packet = open_tunnel(plan, frame, ip, state_.settings.protocol);
  complete_headers(plan, packet.outer, frame.time);
  seal(plan, packet);
  if (plan.hand_back) swap_ethernet_addresses(frame.data);
}

void Stamper::complete_headers(const Plan& plan, IpPacket outer, uint64_t time) {
  if (!outer.v6) outer.set_may_fragment(false);
  Shim shim{outer.payload()};
  if (plan.flags & Shim::kSequence)
    store32(shim.bytes + Shim::kSequenceOffset, numbering_.sequence_at(time, state_.settings.interval));
  shim.slot_count() = plan.slot_count;
  shim.index() = 0;
  store32(shim.bytes + Shim::kNonceOffset, numbering_.next_nonce());
}

// Queues the MACs and makes the checksum. Reading a header just after writing it in smaller pieces stalls the
// processor, so this is a stage of its own.
void Stamper::seal(const Plan& plan, const Stamped& packet) {
  size_t slots = plan.slot_count;
  if (pending_count_ + 1 + slots > kMaxPending) write_macs();
  Shim shim = packet.shim();
  const MacInput input(packet);
  MacField field = destination_field(shim);
  size_t next = pending_count_;
  auto queue = [&](const Plan::Hop& hop) -> CmacJob& {
    pending_[next] = {field, hop.parity};
    jobs_[next].key = hop.key;
    return jobs_[next++];
  };
  input.write_for_destination(plan.destination.parity, queue(plan.destination));
#pragma GCC unroll 1
  for (const Plan::Hop* hop = plan.slots; hop < plan.slots + slots; hop++) {
    field = {field.bytes + field.size, Shim::slot_size(slots)};
    input.write_for_transit(hop->parity, hop->previous, queue(*hop));
  }
  pending_count_ = next;
  packet.outer.update_checksum();
}

[[gnu::noinline]] void Stamper::write_macs() {
  cmac_->run(job_list_, pending_count_);
  for (size_t i = 0; i < pending_count_; i++) pending_[i].field.write(jobs_[i].tag, pending_[i].parity);
  pending_count_ = 0;
}

}  // namespace passgate::passport
