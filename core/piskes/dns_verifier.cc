#include "core/piskes/dns_verifier.hh"

#include "core/hot_path.hh"
#include "core/piskes/secret_chooser.hh"
#include "core/prefetch.hh"

namespace passgate::piskes::dns {
namespace {

bool is_host(const Address& address) {
  return (address.routable() || address.link_local()) && !(address.v6 && is_mapped(address));
}

// Whether a reply would go from one host to one host.
bool is_unicast(const Frame& frame, const Datagram& datagram) {
  return !((frame.data[0] | frame.data[kEthernetAddressSize]) & 1) && is_host(datagram.ip.source()) &&
         is_host(datagram.ip.destination()) && datagram.source_port() != 0;
}

// None of these is a query that the guard takes.
[[gnu::noinline]] Reason screen_unusual(const Settings& settings, uint8_t* at, size_t size, bool v6) {
  Datagram datagram{};
  parse_ip_header(at, size, v6, datagram.ip);
  Shape shape = datagram.locate();
  if (shape == Shape::none || !settings.guards(datagram.ip.destination())) return Reason::dns_other;
  if (shape == Shape::hidden) return Reason::dns_fragment;
  if (shape == Shape::cut) return Reason::dns_malformed;
  if (datagram.destination_port() != settings.port) return Reason::dns_other;
  return shape == Shape::first_fragment ? Reason::dns_fragment : Reason::dns_ip_options;
}

// Returns `sound` for a well-formed query to a guarded server. The views stay in registers, since no call
// sees them, and are stored field by field: a copy as a whole would have to wait for the narrow stores before
// it.
Reason parse_query(const Settings& settings, const Frame& frame, uint8_t* at, size_t size, bool v6,
                   Query& query) {
  IpPacket ip;
  if (Reason reason = parse_ip_header(at, size, v6, ip); reason != Reason::sound) return reason;
  if (size < ip.length) return Reason::truncated;
  if (!ip.checksum_is_right()) return Reason::bad_checksum;
  if (!Datagram::is_plain(ip)) return screen_unusual(settings, at, size, v6);
  Datagram datagram{ip, ip.payload()};
  if (datagram.destination_port() != settings.port) return Reason::dns_other;
  if (settings.servers && !settings.guards(ip.destination())) return Reason::dns_other;
  if (!is_unicast(frame, datagram)) return Reason::dns_bad_address;

  query.datagram.ip.header = at;
  query.datagram.ip.length = ip.length;
  query.datagram.ip.header_length = ip.header_length;
  query.datagram.ip.v6 = v6;
  query.datagram.udp = datagram.udp;
  Message& message = query.message;
  message.data = datagram.payload();
  message.length = datagram.payload_length();
  bool well_formed = datagram.length_is_right() && message.parse_question() &&
                     !(message.flags() & header::kResponse) && message.parse_records();
  return well_formed ? Reason::sound : Reason::dns_malformed;
}

bool same_in_constant_time(const uint8_t* one, const uint8_t* other) {
  return ((load_raw<uint64_t>(one) ^ load_raw<uint64_t>(other)) |
          (load_raw<uint64_t>(one + 8) ^ load_raw<uint64_t>(other + 8))) == 0;
}

// For the lane of a query that has no secret value.
const ExpandedKey* filler_key() {
  static const ExpandedKey key(Block{});
  return &key;
}

// Collects the inputs of the three derivations and the MAC, so that each step can run for all at once.
class Batch {
 public:
  Batch(const Settings& settings, const View& view, Queries& queries)
      : settings_(settings), view_(view), queries_(queries), chooser_(view.keys, kDns) {
    queries.legacy_count = 0;
  }

  void add(Frame& frame) {
    Query& query = queries_.keyed[count_];
    query.frame = &frame;
    Reason reason = find_ip(frame, [&](uint8_t* at, size_t size, bool v6) {
      Reason parsed = parse_query(settings_, frame, at, size, v6, query);
      if (parsed != Reason::sound) return parsed;
      if (!query.message.has_option) return Reason::dns_legacy;
      add_inputs(query, v6);
      return Reason::sound;
    });
    if (reason == Reason::sound) return;
    frame.conclude(reason);
    if (reason == Reason::dns_legacy) queries_.legacy[queries_.legacy_count++] = query;
  }

  void finish(const KeyLanes& lanes) {
    size_t count = queries_.keyed_count = count_;
    KeyLanes::Blocks& keys = queries_.keys;
    derive_first_level(lanes);
    lanes.cbc_mac(keys, servers_[0], servers_[1], v6_, count);
    lanes.cbc_mac(keys, clients_[0], clients_[1], v6_, count);

    HeaderInput headers[kMaxBatch];
    for (size_t i = 0; !settings_.cover_message && i < count; i++)
      covered_[i] = header_input(queries_.keyed[i].message, covered_[i], headers[i]);
    KeyLanes::Blocks tags;
    lanes.cmac(keys, covered_, tags, count);
    for (size_t i = 0; i < count; i++) {
      const Query& query = queries_.keyed[i];
      const Message& message = query.message;
      if (keyless_ >> i & 1) {
        query.frame->conclude(Reason::dns_no_secret);
      } else if ((same_in_constant_time(tags[i].data(), message.mac()) &&
                  load16(message.option() + option::kLength) == message.length) ||
                 !settings_.verify) {
        query.frame->conclude(Reason::dns_verified);
      } else {
        query.frame->conclude(Reason::dns_bad_mac);
      }
    }
  }

 private:
  void add_inputs(const Query& query, bool v6) {
    size_t i = count_;
    const Message& message = query.message;
    IpPacket ip{query.datagram.ip.header, 0, 0, v6};
    Address server = ip.destination(), client = ip.source();
    covered_[i] = {message.data, message.length - kBlockSize};
    input::write_host(input::kHostAs, server, servers_[0][i], servers_[1][i]);
    input::write_host(input::kHostHost, client, clients_[0][i], clients_[1][i]);
    v6_ |= uint32_t{v6} << i;
    const KeyStore::Secret* secret = chooser_.choose(message.as(), message.timestamp() / 1000);
    roots_[i] = secret ? &secret->key : filler_;
    keyless_ |= uint32_t{!secret} << i;
    input::write_as(message.as(), queries_.keys[i]);
    count_ = i + 1;
  }

  void derive_first_level(const KeyLanes& lanes) {
    const KeyStore& store = view_.keys;
    lanes.encrypt(roots_, queries_.keys, count_);

    // Keys from Passport's exchange, which no secret value gives.
    if (!store.stores_keys_from(view_.as)) return;
    for (size_t i = 0; i < count_; i++) {
      const Message& message = queries_.keyed[i].message;
      if (const AsAsKey* key = store.stored({view_.as, message.as(), kDns}, message.timestamp() / 1000)) {
        queries_.keys[i] = key->bytes;
        keyless_ &= ~(uint32_t{1} << i);
      }
    }
  }

  KeyLanes::Blocks servers_[2], clients_[2];
  const Settings& settings_;
  const View& view_;
  Queries& queries_;
  const SecretChooser chooser_;
  const ExpandedKey* filler_ = filler_key();

  size_t count_ = 0;
  uint32_t v6_ = 0, keyless_ = 0;  // a bit for each
  const ExpandedKey* roots_[kMaxBatch];
  KeyLanes::Message covered_[kMaxBatch];
};

}  // namespace

void verify(const Settings& settings, const View& view, const KeyLanes& lanes, Frame* frames, size_t count,
            Queries& queries) {
  run_hot([&] {
    Batch batch(settings, view, queries);
    // Each label's place depends on the one before, so the processor cannot run ahead to the next frame
    // itself.
    constexpr size_t kAhead = 8;
    for (size_t i = 0; i < count + kAhead; i++) {
      if (i < count) {
        prefetch_line(frames[i].data);
        prefetch_line(frames[i].data + frames[i].length - 1);
      }
      if (i >= kAhead) batch.add(frames[i - kAhead]);
    }
    batch.finish(lanes);
  });
}

KeyLanes::Message header_input(const Message& message, KeyLanes::Message whole, HeaderInput& room) {
  uint8_t* rest = std::copy_n(message.data, header::kSize, room.data());
  const uint8_t* fields = message.option() + option::kLength;
  const uint8_t* end = std::copy(fields, whole.data + whole.length, rest);
  return {room.data(), static_cast<size_t>(end - room.data())};
}

}  // namespace passgate::piskes::dns
