// Routers and traffic for the tests of whole paths. Every frame ends exactly where its buffer does, so that
// the sanitizers see any read past it.
#pragma once

#include <map>
#include <ostream>
#include <random>
#include <set>

#include "core/net/capture.hh"
#include "core/passport/stamper.hh"
#include "core/passport/table_update.hh"
#include "core/passport/verifier.hh"
#include "core/testing.hh"

namespace passgate {

inline void PrintTo(Reason reason, std::ostream* out) { *out << name_of(reason); }

}  // namespace passgate

namespace passgate::passport {

inline constexpr uint32_t kMtu = 1500;

inline Address host(Asn as, bool v6) {
  return Address::parse(v6 ? "2001:db8:" + std::to_string(as) + "::1" : "10." + std::to_string(as) + ".0.1");
}

// One of the ASes 1 - 2 - 3 - 4 - 5, where the last is legacy.
struct Router {
  static Settings settings(Asn as, AesKernel kernel = AesKernel::fastest, bool full_payload = false) {
    Settings settings;
    settings.as = as;
    settings.local = {host(as, false), host(as, true)};
    settings.kernel = kernel;
    settings.full_payload = full_payload;
    return settings;
  }

  explicit Router(Asn as, AesKernel kernel = AesKernel::fastest, bool full_payload = false)
      : Router(settings(as, kernel, full_payload)) {}

  explicit Router(const Settings& from)
      : state(from), stamper(state, kMtu, true), verifier(state, {from.as - 1, {}, true, {}, {}}) {
    Asn as = from.as;
    TableUpdate update(state);
    for (Asn other = 1; other <= 5; other++) {
      std::string name = std::to_string(other);
      std::string path;
      for (Asn hop = as; hop != other;) path.append(" ").append(std::to_string(hop < other ? ++hop : --hop));
      for (const std::string& prefix : {"10." + name + ".0.0/16", "2001:db8:" + name + "::/48"}) {
        update.stage_routes("route " + prefix + (path.empty() ? " local" : path));
      }
      if (other == as || other == 5) continue;
      Peer& peer = peers.emplace(other, other).first->second;
      for (bool v6 : {false, true}) peer.endpoints[v6] = host(other, v6);
      set_key(other, stamp_place(0), {static_cast<uint8_t>(as), static_cast<uint8_t>(other)});
      set_key(other, verify_place(0, 0), {static_cast<uint8_t>(other), static_cast<uint8_t>(as)});
    }
    update.commit();
  }

  void set_key(Asn as, unsigned place, const Block& key) {
    peers.at(as).keys[place] = key;
    state.tables.write([&](Tables& tables, const Tables*) {
      tables.keys.set(peers.at(as));
      tables.link_all();
    });
  }
  void set_parity(unsigned parity) {
    state.tables.write([&](Tables& tables, const Tables*) { tables.parity = parity; });
  }

  std::map<Asn, Peer> peers;
  State state;
  Stamper stamper;
  Verifier verifier;
};

// Runs `step` on the packets in batches of `size`, and replaces them with its output. Returns the reasons.
template <typename Step>
std::vector<Reason> run(std::vector<Bytes>& packets, size_t size, size_t headroom, Step step) {
  std::vector<Reason> reasons;
  std::vector<Bytes> output;
  for (size_t first = 0; first < packets.size(); first += size) {
    std::vector<Bytes> buffers;
    std::vector<Frame> frames;
    for (size_t i = first; i < std::min(first + size, packets.size()); i++) {
      Bytes& buffer = buffers.emplace_back(headroom + packets[i].size());
      std::copy(packets[i].begin(), packets[i].end(), buffer.begin() + headroom);
      frames.push_back({buffer.data() + headroom, static_cast<uint32_t>(packets[i].size()), {}, {}, 0});
    }
    std::vector<NewFrame> made;
    step(frames.data(), frames.size(), made);
    for (size_t i = 0; i < frames.size(); i++) {
      reasons.push_back(frames[i].reason);
      for (const NewFrame& frame : made) {
        if (frame.cause == i && frame.exit == Exit::onward) output.push_back(frame.bytes);
      }
      if (frames[i].exit == Exit::dropped || frames[i].exit == Exit::replaced) continue;
      output.emplace_back(frames[i].data, frames[i].data + frames[i].length);
    }
  }
  packets = std::move(output);
  return reasons;
}

inline std::vector<Reason> stamp(Router& router, std::vector<Bytes>& packets, size_t size = kMaxBatch) {
  return run(packets, size, kMaxOverhead,
             [&](auto* frames, size_t count, auto& made) { router.stamper.stamp(frames, count, made); });
}

inline std::vector<Reason> verify(Router& router, std::vector<Bytes>& packets, size_t size = kMaxBatch) {
  return run(packets, size, 0,
             [&](Frame* frames, size_t count, auto&) { router.verifier.verify(frames, count); });
}

template <typename Step>
std::vector<Reason> each(std::vector<Bytes>& packets, Step step) {
  return run(packets, 1, 0, [&](Frame* frame, size_t, auto&) { step(*frame); });
}

inline std::set<Reason> distinct(const std::vector<Reason>& reasons) {
  return {reasons.begin(), reasons.end()};
}

inline Frame frame_of(Bytes& bytes, uint64_t time = 0) {
  return {bytes.data(), static_cast<uint32_t>(bytes.size()), {}, {}, time};
}

// The packet in a frame that is sound.
inline IpPacket ip_of(Bytes& bytes) {
  IpPacket ip{};
  if (parse_frame(frame_of(bytes), ip) != Reason::sound) throw InputError("an unsound packet in a test");
  return ip;
}

// Packets from AS 1 to AS 4 or 5, in both families: whole ones, fragments, and TCP SYNs with an MSS.
inline std::vector<Bytes> traffic(std::mt19937& random, size_t count, size_t max_payload) {
  std::vector<Bytes> packets;
  for (size_t i = 0; i < count; i++) {
    bool v6 = random() % 2;
    bool fragment = random() % 4 == 0;
    size_t length = fixed_header_size(v6) + (fragment ? 8 : 1) + random() % max_payload;
    Bytes& bytes = packets.emplace_back(kEthernetHeaderSize + length);
    std::generate(bytes.begin(), bytes.end(), std::ref(random));
    store16(&bytes[12], v6 ? ether_type::kIpv6 : ether_type::kIpv4);
    IpPacket ip = write_ip_header(&bytes[kEthernetHeaderSize], length,
                                  v6 && fragment ? protocol::kFragment : protocol::kTcp, 64, host(1, v6),
                                  host(4 + random() % 2, v6));
    if (fragment && v6) store32(ip.payload(), 0x11000001);
    if (!v6)
      store16(ip.header + ipv4::kFragment,
              fragment ? ipv4::kMoreFragments : random() % 2 * ipv4::kDontFragment);
    if (ip.payload_length() >= 24) {
      store16(ip.payload() + 12, 0x6002);
      store32(ip.payload() + 20, 0x020405B4);
    }
    ip.update_checksum();
  }
  return packets;
}

// Changes a few header bytes, and sometimes the length. Checksums are mended, or little would get past them.
inline void mutate(std::mt19937& random, std::vector<Bytes>& packets) {
  for (Bytes& bytes : packets) {
    for (size_t changes = random() % 3; changes > 0; changes--) {
      uint8_t& byte = bytes[random() % std::min<size_t>(bytes.size(), 150)];
      byte = random() % 2 ? byte ^ 1 << random() % 8 : random() % 4 * 85;
    }
    if (random() % 10 == 0) bytes.resize(1 + random() % bytes.size());
    Frame frame = frame_of(bytes);
    check_captured(frame);
  }
}

}  // namespace passgate::passport
