#include "core/passport/stamper.hh"

#include <numeric>
#include <utility>

#include "core/net/fragment.hh"
#include "core/net/icmp.hh"

namespace passgate::passport {
namespace {

Exit exit_for(const Plan& plan) { return plan.hand_back ? Exit::aside : Exit::onward; }

// An outer header repeats the packet's FPAC code, so that routers on the way still see it.
size_t overhead_for(const Plan& plan, const IpPacket& ip) {
  fpac::Code code = plan.tunnelled() ? fpac::find_code(ip) : fpac::Code{};
  return plan.overhead(ip.v6) + (code ? fpac::bare_overhead(code.size, ip.v6) : 0);
}

// Each of these makes room for the shim, and fills in its flags and next protocol.
Stamped open_shim(const Plan& plan, Frame& frame, IpPacket ip, uint8_t shim_protocol) {
  size_t size = plan.overhead(ip.v6);
  Shim shim{frame.insert(ip.payload(), size)};
  ip.header -= size;
  shim.flags() = plan.flags | (ip.may_fragment() ? Shim::kMayFragment : 0);
  shim.next_protocol() = std::exchange(ip.protocol(), shim_protocol);
  ip.set_length(ip.length + size);
  return {ip, {}};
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

// Each loop starts the memory reads that the next one needs, for the whole batch at once.
[[gnu::flatten]] void Stamper::stamp(Frame* frames, size_t count, std::vector<NewFrame>& made) {
  const View& view = view_.emplace(state_, thread_);
  first_frame_ = frames;
  made_ = &made;

  Frame* ours[kMaxBatch];
  IpPacket ips[kMaxBatch];
  Address destinations[kMaxBatch];
  size_t kept = 0;
  for (Frame* frame = frames; frame < frames + count; frame++) {
    IpPacket& ip = ips[kept];
    if (Reason reason = parse_frame(*frame, ip); reason != Reason::sound) {
      frame->conclude(reason);
    } else if (view.claims_shim(ip)) {
      frame->conclude(Reason::has_shim);
    } else if (!view.from_us(ip)) {
      frame->conclude(Reason::not_ours);
    } else {
      destinations[kept] = ip.destination();
      ours[kept++] = frame;
    }
  }
  if (kept == 0) return view_.reset();

  PrefixTrie::Walk walk(view.routes.ids(), destinations, kept);
  walk.finish();
  for (size_t i = 0; i < kept; i++) __builtin_prefetch(&view.routes[walk.value(i)]);
  for (size_t i = 0; i < kept; i++) {
    view.keys.prefetch(view.routes[walk.value(i)].origin);
    for (Asn as : view.routes[walk.value(i)].transit) view.keys.prefetch(as);
  }
  for (size_t i = 0; i < kept; i++) stamp_one(*ours[i], ips[i], view.routes[walk.value(i)]);
  write_macs();
  view_.reset();
}

void Stamper::stamp_one(Frame& frame, const IpPacket& ip, const Route& destination) {
  bool fragment = ip.is_fragment();
  if (fragment && state_.settings.demote_fragments) return frame.conclude(Reason::fragment_unstamped);

  Plan plan;
  if (!plan.make(*view_, destination, ip.v6)) return frame.conclude(Reason::no_verifier);
  if (fragment) plan.use_tunnel();
  if (!view_->vouches_for(ip)) plan.flags |= Shim::kDemoted;
  if (ip.length + overhead_for(plan, ip) > mtu_) return handle_oversize(frame, ip, plan);

  apply(plan, frame, ip);
  frame.conclude(plan.tunnelled() ? Reason::tunnel : Reason::shim, exit_for(plan));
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
    apply(plan, piece, piece_ip);
    // Moving a vector keeps its bytes where the pending MACs expect them.
    made_->push_back({static_cast<size_t>(&frame - first_frame_), exit_for(plan), std::move(bytes)});
  }
  return !pieces.empty();
}

void Stamper::apply(const Plan& plan, Frame& frame, const IpPacket& ip) {
  uint8_t protocol = state_.settings.protocol;
  Stamped packet =
      plan.tunnelled() ? open_tunnel(plan, frame, ip, protocol) : open_shim(plan, frame, ip, protocol);
  if (!ip.v6) packet.outer.set_may_fragment(false);
  packet.outer.update_checksum();
  if (plan.hand_back) swap_ethernet_addresses(frame.data);

  Shim shim = packet.shim();
  shim.slot_count() = plan.slot_count;
  shim.index() = 0;
  store32(shim.bytes + Shim::kNonceOffset, numbering_.next_nonce());
  if (shim.has(Shim::kSequence))
    store32(shim.bytes + Shim::kSequenceOffset, numbering_.sequence_at(frame.time, state_.settings.interval));

  const KeyTable& keys = view_->keys;
  MacInput input(packet);
  input.write_for_destination(keys.parity(plan.destination),
                              queue_mac(plan.destination, destination_field(shim)));
  for (size_t i = 0; i < plan.slot_count; i++) {
    auto [peer, previous] = plan.slots[i];
    input.write_for_transit(keys.parity(peer), previous, queue_mac(peer, slot_field(shim, i)));
  }
}

CmacJob& Stamper::queue_mac(PeerId peer, MacField field) {
  if (pending_count_ == kMaxPending) write_macs();
  pending_[pending_count_] = {field, view_->keys.parity(peer)};
  CmacJob& job = jobs_[pending_count_++];
  job.key = &view_->keys.stamp_key(peer, view_->tables.parity);
  __builtin_prefetch(job.key);
  return job;
}

[[gnu::noinline]] void Stamper::write_macs() {
  cmac_->run(job_list_, pending_count_);
  for (size_t i = 0; i < pending_count_; i++) pending_[i].field.write(jobs_[i].tag, pending_[i].parity);
  pending_count_ = 0;
}

}  // namespace passgate::passport
