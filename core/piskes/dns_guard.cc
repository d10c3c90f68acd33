// The guard's way in. dns_responses.cc has the way out.
#include "core/piskes/dns_guard.hh"

#include <mutex>

#include "core/hot_path.hh"

namespace passgate::piskes::dns {
namespace {

bool stands(const Query& query) { return query.frame->reason == Reason::dns_verified; }

// A replay gets no reply: the network may have doubled an honest query, whose response is on its way.
std::optional<Refusal> refusal_for(Reason reason) {
  switch (reason) {
    case Reason::dns_bad_mac:
      return Refusal::bad_mac;
    case Reason::dns_stale:
      return Refusal::bad_time;
    case Reason::dns_no_secret:
      return Refusal::no_secret;
    case Reason::dns_no_origin:
    case Reason::dns_wrong_origin:
      return Refusal::wrong_origin;
    case Reason::dns_before_start:
      return Refusal::restarted;
    default:
      return std::nullopt;
  }
}

// Makes the query its own reply, which is never the longer of the two.
void reply(Query& query, uint16_t flags, std::optional<Refusal> refusal = std::nullopt) {
  Message& message = query.message;
  uint16_t kept = message.flags() & (header::kOpcode | header::kRecursionDesired);
  store16(message.data + header::kFlags, header::kResponse | kept | flags);
  message.cut_records(refusal ? 1 : 0);
  if (refusal) {
    constexpr size_t kSize = option::kData + 1;
    write_opt(message.end(), kSize);
    write_option_header(message.end() + opt::kSize, kSize);
    message.length += opt::kSize + kSize;
    message.end()[-1] = static_cast<uint8_t>(*refusal);
  }
  Datagram datagram = query.datagram();
  datagram.turn_round(*query.frame);
  datagram.finish(*query.frame, message.length);
  query.frame->exit = Exit::aside;
}

}  // namespace

Guard::Guard(State& state, Settings settings)
    : state_(state),
      settings_(std::move(settings)),
      lanes_(KeyLanes::of(state.kernel)),
      lock_(state.threads),
      pending_(settings_.pending),
      limiter_(settings_) {
  if (settings_.suppress_replays) freshness_.emplace(settings_.freshness, state.threads);
}

void Guard::start(uint64_t time) {
  if (freshness_ && settings_.hold) freshness_->refuse_before(time + *settings_.hold);
  started_ = true;
}

uint64_t Guard::evicted() {
  std::lock_guard lock(lock_);
  return pending_.evicted();
}

void Guard::reset_counters() {
  std::lock_guard lock(lock_);
  replies_.set(0);
  pending_.reset_evicted();
}

void Guard::check_queries(Frame* frames, size_t count, size_t thread) {
  if (count > 0 && !started_) start(frames[0].time);
  Queries queries;
  View view(state_, thread);
  verify(settings_, view, lanes_, frames, count, queries);

  run_hot([&] {
    Pending::Name names[kMaxBatch];
    if (settings_.check_origins) check_origins(view, queries);
    for (size_t i = 0; i < queries.keyed_count; i++) {
      const Datagram datagram = queries.keyed[i].datagram();
      names[i] = Pending::name(datagram.ip.source(), datagram.source_port(), datagram.ip.destination(),
                               load16(datagram.payload()));
      pending_.prefetch(names[i]);
    }
    if (freshness_) check_freshness(queries, thread);

    decide(queries, names);
    // Summing a packet just after writing its fields would have to wait for those writes.
    for (size_t i = 0; i < queries.keyed_count; i++) {
      if (stands(queries.keyed[i])) queries.keyed[i].datagram().write_checksums();
    }
  });
}

// In the order of arrival, so that what the limits let through does not depend on the batches.
void Guard::decide(Queries& queries, const Pending::Name* names) {
  std::lock_guard lock(lock_);
  size_t legacy = 0;
  for (size_t i = 0; i < queries.keyed_count; i++) {
    Query& query = queries.keyed[i];
    while (legacy < queries.legacy_count && queries.legacy[legacy].frame < query.frame)
      treat_legacy(queries.legacy[legacy++]);
    stands(query) ? admit(query, queries.keys[i], names[i]) : refuse(query);
  }
  while (legacy < queries.legacy_count) treat_legacy(queries.legacy[legacy++]);
}

// Any AS can derive keys for any address, so a right MAC proves only that the AS vouches for the source.
void Guard::check_origins(const View& view, Queries& queries) const {
  size_t count = queries.keyed_count;
  Address sources[kMaxBatch];
  for (size_t i = 0; i < count; i++) sources[i] = queries.keyed[i].datagram().ip.source();
  PrefixTrie::Walk walk(view.routes.ids(), sources, count);
  walk.finish();
  for (size_t i = 0; i < count; i++) prefetch_line(&view.routes[walk.value(i)]);
  for (size_t i = 0; i < count; i++) {
    const Query& query = queries.keyed[i];
    if (!stands(query)) continue;
    Asn origin = view.routes[walk.value(i)].origin;
    if (origin == passport::kNoAs) {
      query.frame->conclude(Reason::dns_no_origin);
    } else if (origin != query.message.as()) {
      query.frame->conclude(Reason::dns_wrong_origin);
    }
  }
}

void Guard::check_freshness(Queries& queries, size_t thread) {
  Freshness::Message messages[kMaxBatch];
  Frame* frames[kMaxBatch];
  size_t count = 0;
  for (size_t i = 0; i < queries.keyed_count; i++) {
    const Query& query = queries.keyed[i];
    if (!stands(query)) continue;
    frames[count] = query.frame;
    messages[count++] = {
        load_raw<Block>(query.message.mac()), query.message.timestamp(), query.frame->time, {}};
  }
  freshness_->check(messages, count, thread);
  for (size_t i = 0; i < count; i++) {
    Freshness::Answer answer = messages[i].answer;
    if (answer == Freshness::Answer::stale) frames[i]->conclude(Reason::dns_stale);
    if (answer == Freshness::Answer::early) frames[i]->conclude(Reason::dns_before_start);
    if (answer == Freshness::Answer::duplicate) frames[i]->conclude(Reason::dns_replayed);
  }
}

// The server sees no option, and a UDP size that leaves room for ours in one packet.
void Guard::admit(Query& query, const Block& key, Pending::Name name) {
  Message& message = query.message;
  Datagram datagram = query.datagram();
  uint8_t* record = message.data + message.opt;
  size_t wanted = std::max(load16(record + opt::kUdpSize), opt::kLeastUdpSize);
  uint16_t limit = std::min(wanted, settings_.mtu - datagram.ip.header_length - udp::kSize);
  // Field by field: a copy as a whole would have to wait for the narrow stores that built it.
  Pending::Entry& entry = pending_.add(name, query.frame->time);
  entry.key = key;
  entry.mac = load_raw<Block>(message.mac());
  entry.timestamp = message.timestamp();
  entry.as = message.as();
  entry.limit = limit;

  store16(record + opt::kUdpSize, std::max<size_t>(limit - option::kSize, opt::kLeastUdpSize));
  store16(record + opt::kDataLength, load16(record + opt::kDataLength) - option::kSize);
  message.length -= option::kSize;
  datagram.resize(*query.frame, message.length);
}

[[gnu::noinline]] void Guard::treat_legacy(Query& query) {
  Frame& frame = *query.frame;
  Address source = query.datagram().ip.source();
  if (settings_.exempt.contains(source)) return frame.conclude(Reason::dns_exempt);
  if (!settings_.limit || limiter_.passes(source, frame.time)) return;
  if (!may_reply(query)) return frame.conclude(Reason::dns_over_rate);
  frame.conclude(Reason::dns_sent_to_tcp);
  reply(query, header::kTruncated);
}

[[gnu::noinline]] void Guard::refuse(Query& query) {
  Frame& frame = *query.frame;
  // A clock that is far off asks for a secret value that no guard has. The clock is the cause to report.
  if (frame.reason == Reason::dns_no_secret && freshness_ &&
      !freshness_->is_near(query.message.timestamp(), frame.time)) {
    frame.conclude(Reason::dns_stale);
  }
  std::optional<Refusal> refusal = refusal_for(frame.reason);
  if (refusal && may_reply(query)) reply(query, header::kRefused, refusal);
}

bool Guard::may_reply(const Query& query) {
  bool may = !settings_.limit || limiter_.replies(query.datagram().ip.source(), query.frame->time);
  if (may) replies_.add();
  return may;
}

}  // namespace passgate::piskes::dns
