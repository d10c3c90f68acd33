#include "core/piskes/dns_verifier.hh"

#include "core/hot_path.hh"
#include "core/piskes/dns_usual.hh"
#include "core/piskes/secret_chooser.hh"
#include "core/prefetch.hh"

namespace passgate::piskes::dns {
namespace {

bool same_in_constant_time(const uint8_t* one, const uint8_t* other) {
  return ((load_raw<uint64_t>(one) ^ load_raw<uint64_t>(other)) |
          (load_raw<uint64_t>(one + 8) ^ load_raw<uint64_t>(other + 8))) == 0;
}

// A frame is fetched this many places ahead. Asking for all at once would stall until most had come.
constexpr size_t kLead = 6;

void prefetch(const Frame& frame) {
  prefetch_line(frame.data);
  prefetch_line(frame.data + frame.length - 1);
}

// Takes each step for all queries before the next, so that the processor can overlap them.
class Batch {
 public:
  Batch(const Settings& settings, const View& view, const KeyLanes& lanes, Queries& queries)
      : settings_(settings), view_(view), lanes_(lanes), queries_(queries), chooser_(view.keys, kDns) {}

  void parse(Frame* frames, size_t count) {
    queries_.legacy_count = 0;
    const UsualParser<false> usual_v4(settings_);
    const UsualParser<true> usual_v6(settings_);
    size_t keyed = 0;
    Query* query = queries_.keyed;
    for (Frame* frame = frames; frame < frames + count; frame++) {
      if (frames + count - frame > ptrdiff_t{kLead}) prefetch(frame[kLead]);
      if (__builtin_expect(usual_v4.parse(*frame, *query), 1)) {
        write_inputs(keyed++, *query++, false);
      } else if (usual_v6.parse(*frame, *query)) {
        write_inputs(keyed++, *query++, true);
      } else if (Reason reason = parse_query(settings_, *frame, *query); reason == Reason::sound) {
        bool v6 = query->v6;
        write_inputs(keyed++, *query++, v6);
      } else {
        frame->conclude(reason);
        if (reason == Reason::dns_legacy) queries_.legacy[queries_.legacy_count++] = *query;
      }
    }
    queries_.keyed_count = keyed;
  }

  void derive_keys() {
    derive_first_level();
    lanes_.cbc_mac(queries_.keys, servers_[0], servers_[1], v6_, queries_.keyed_count);
    lanes_.cbc_mac(queries_.keys, clients_[0], clients_[1], v6_, queries_.keyed_count);
  }

  void check_macs() {
    size_t count = queries_.keyed_count;
    HeaderInput headers[kMaxBatch];
    for (size_t i = 0; !settings_.cover_message && i < count; i++)
      covered_[i] = header_input(queries_.keyed[i].message, covered_[i], headers[i]);
    KeyLanes::Blocks tags;
    lanes_.cmac(queries_.keys, covered_, tags, count);
    for (size_t i = 0; i < count; i++) {
      const Query& query = queries_.keyed[i];
      const Message& message = query.message;
      bool right = same_in_constant_time(tags[i].data(), message.mac()) &&
                   load16(message.option() + option::kLength) == message.length;
      query.frame->conclude(__builtin_expect(right, 1) || !settings_.verify ? Reason::dns_verified
                                                                            : Reason::dns_bad_mac);
    }
    for (uint32_t left = keyless_; left; left &= left - 1)
      queries_.keyed[__builtin_ctz(left)].frame->conclude(Reason::dns_no_secret);
  }

 private:
  void write_inputs(size_t i, const Query& query, bool v6) {
    const uint8_t* ip = query.datagram().ip.header;
    const uint8_t* client = ip + (v6 ? ipv6::kSource : ipv4::kSource);
    const uint8_t* server = ip + (v6 ? ipv6::kDestination : ipv4::kDestination);
    const Message message{query.message.data, query.message.length, 0, 0, true, true};
    subjects_[i] = message.as();
    times_[i] = message.timestamp();
    covered_[i] = {message.data, message.length - kBlockSize};
    input::write_as<sizeof(Asn)>(message.option() + option::kAs, queries_.keys[i]);
    input::write_host(input::kHostAs, server, v6, servers_[0][i], servers_[1][i]);
    input::write_host(input::kHostHost, client, v6, clients_[0][i], clients_[1][i]);
    v6_ |= uint32_t{v6} << i;
  }

  void derive_first_level() {
    const KeyStore& store = view_.keys;
    size_t count = queries_.keyed_count;
    keyless_ = chooser_.choose(subjects_, times_, count, secrets_);
    lanes_.encrypt(chooser_.keys(), secrets_, queries_.keys, count);

    // Keys from Passport's exchange, which no secret value gives.
    if (!store.stores_keys_from(view_.as)) return;
    for (size_t i = 0; i < count; i++) {
      if (const AsAsKey* key = store.stored({view_.as, subjects_[i], kDns}, times_[i] / 1000)) {
        queries_.keys[i] = key->bytes;
        keyless_ &= ~(uint32_t{1} << i);
      }
    }
  }

  KeyLanes::Blocks servers_[2], clients_[2];
  const Settings& settings_;
  const View& view_;
  const KeyLanes& lanes_;
  Queries& queries_;
  const SecretChooser chooser_;

  uint32_t v6_ = 0, keyless_ = 0;  // a bit for each query
  AsId subjects_[kMaxBatch];
  uint64_t times_[kMaxBatch];    // in milliseconds
  uint64_t secrets_[kMaxBatch];  // their numbers
  KeyLanes::Message covered_[kMaxBatch];
};

}  // namespace

void verify(const Settings& settings, const View& view, const KeyLanes& lanes, Frame* frames, size_t count,
            Queries& queries) {
  for (size_t i = 0; i < std::min(kLead, count); i++) prefetch(frames[i]);
  Batch batch(settings, view, lanes, queries);
  run_hot([&] { batch.parse(frames, count); });
  run_hot([&] { batch.derive_keys(); });
  run_hot([&] { batch.check_macs(); });
}

KeyLanes::Message header_input(const Message& message, KeyLanes::Message whole, HeaderInput& room) {
  uint8_t* rest = std::copy_n(message.data, header::kSize, room.data());
  const uint8_t* fields = message.option() + option::kLength;
  const uint8_t* end = std::copy(fields, whole.data + whole.length, rest);
  return {room.data(), static_cast<size_t>(end - room.data())};
}

}  // namespace passgate::piskes::dns
