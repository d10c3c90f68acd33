// FPAC's whole admission. Codes are good once, so every round has fresh ones, and windows
// and buckets carry on from round to round. Each packet belongs to a reservation drawn at random.
//
// As behind a device, packets arrive in a ring of full-size buffers. Their payloads are all zeros and stay
// there; the copying of each header into the ring is part of the time.
#include <memory>
#include <random>

#include "bench/packets/case.hh"
#include "core/fpac/steps.hh"

namespace passgate::bench {
namespace {

struct Kind {
  const char* name;
  uint32_t length;  // of the IP packet, with its code
  size_t reservations = 1024;
  fpac::Scheme scheme{};
  bool v6 = false;
  bool shim = false;
};

const Kind kKinds[] = {
    {"fpac-100", 100},
    {"fpac-1400", 1400},
    {"fpac-100-one-reservation", 100, 1},
    {"fpac-100-256-reservations", 100, 256},
    {"fpac-100-4096-reservations", 100, 4096},
    {"fpac-100-ipv6", 100, 1024, {}, true},
    {"fpac-100-shim", 100, 1024, {}, false, true},
    // The packets of the paper's Table I, which has one reservation
    {"fpac-1024-aes", 1024, 1},
    {"fpac-1024-aes-attached", 1024, 1, {fpac::Profile::aes, true}},
    {"fpac-1024-blowfish", 1024, 1, {fpac::Profile::blowfish, false}},
    {"fpac-1024-blowfish-attached", 1024, 1, {fpac::Profile::blowfish, true}},
};

constexpr size_t kLine = 64;
constexpr size_t kRingSize = 256;
constexpr size_t kBufferSize = 2048 + kLine;  // an odd number of cache lines, so that headers use every set
constexpr size_t kShareOfPackets = 8;         // making a code takes several times as long as checking it

// A classifier that passes everything, or keeps no window, must fail its check.
Reason expected(size_t number) {
  if (number % 1024 == 500) return Reason::fpac_forged;
  return number % 1024 == 1000 ? Reason::fpac_replayed : Reason::fpac_ok;
}

// A sender and a verifier with the same reservations.
class Link {
 public:
  Link(const Kind& kind, Packets& packets)
      : kind_(kind), packets_(packets), reasons_(packets.size() / kShareOfPackets) {
    std::string text;
    for (size_t number = 0; number < kind.reservations; number++) text += declaration(number);
    for (fpac::Table* table : {&sender_, &verifier_}) {
      table->stage(text);
      table->commit();
    }
  }

  // Makes and stamps packets, and keeps their headers.
  void send() {
    size_t overhead = fpac::bare_overhead(fpac::code_size(kind_.scheme.profile), kind_.v6);
    std::vector<NewFrame> made;
    in_batches([&](size_t number) { return plain_frame(buffer(number) + overhead, kind_.length - overhead); },
               [&](size_t first, Frame* frames, size_t count) {
                 fpac::stamp(sender_, {}, frames, count, made);
                 for (size_t i = 0; i < count; i++) copy_header(header(first + i), frames[i].data);
               });
    travel();
  }

  // A new window slides far more often than one that has seen a round of its sender's.
  void warm_up() {
    for (size_t sent = 0; sent < kind_.reservations * fpac::Cipher::kSendWindow; sent += receive()) send();
  }

  size_t receive() {
    auto arrive = [&](size_t number) {
      __builtin_prefetch(header(number + 2 * kMaxBatch), 0, 2);
      copy_header(buffer(number), header(number));
      return Frame{buffer(number), static_cast<uint32_t>(kEthernetHeaderSize + kind_.length), {}, {}, now_};
    };
    return in_batches(arrive, [&](size_t, Frame* frames, size_t count) {
      fpac::classify(verifier_, frames, count);
      now_ += Packets::time_of(count);
    });
  }

  void check_verdicts() const {
    for (size_t number = 0; number < reasons_.size(); number++) {
      if (reasons_[number] != expected(number))
        require(false, "a packet is wrongly " + std::string(name_of(reasons_[number])));
    }
  }

 private:
  // What befalls stamped packets on their way
  void travel() {
    for (size_t number = 0; number < reasons_.size(); number++) {
      IpPacket ip{};
      parse_ip_header(header(number) + kEthernetHeaderSize, kind_.length, kind_.v6, ip);
      require(reasons_[number] == Reason::fpac_stamped, "a packet has no code");
      if (kind_.shim) overwrite_with_shim(ip);
      if (expected(number) == Reason::fpac_forged) fpac::find_code(ip).block()[0] ^= 1;
      ip.update_checksum();
      if (expected(number) == Reason::fpac_replayed) copy_header(header(number), header(number - 1));
    }
  }

  template <typename Make, typename Step>
  size_t in_batches(Make make, Step step) {
    for (size_t first = 0; first < reasons_.size(); first += kMaxBatch) {
      size_t count = std::min(kMaxBatch, reasons_.size() - first);
      Frame frames[kMaxBatch];
      for (size_t i = 0; i < count; i++) frames[i] = make(first + i);
      step(first, frames, count);
      for (size_t i = 0; i < count; i++) reasons_[first + i] = frames[i].reason;
    }
    return reasons_.size();
  }

  uint8_t* buffer(size_t number) { return ring_ + number % kRingSize * kBufferSize; }
  uint8_t* header(size_t number) { return packets_.buffer(0) + number * (kind_.v6 ? 2 * kLine : kLine); }
  void copy_header(uint8_t* to, const uint8_t* from) const {
    std::memcpy(to, from, kLine);
    if (kind_.v6) std::memcpy(to + kLine, from + kLine, kLine);
  }

  // A /24 or a /48 of its own for each end of each reservation
  Prefix prefix(bool destination, size_t number) const {
    uint64_t network = uint64_t{destination} << 15 | number;
    return kind_.v6 ? Prefix{{uint64_t{0x20010DB8} << 32 | network << 16, 0, true}, 48}
                    : Prefix{{uint64_t{10} << 56 | network << 40, 0, false}, 24};
  }

  // Owners number their own reservations, so many share a number.
  std::string declaration(size_t number) {
    std::string line = "reserve " + prefix(false, number).to_string() + " " + std::to_string(number % 16) +
                       " to=" + prefix(true, number).to_string() + " rate=1000000000000 send=0 count=" +
                       std::to_string(random_() % fpac::Cipher::kSendWindow);
    if (kind_.scheme.attached) line += " attached";
    if (kind_.scheme.profile == fpac::Profile::blowfish) line += " profile=blowfish";
    line += " secret0=";
    for (size_t digit = 0; digit < 2 * kBlockSize; digit++) line += "0123456789abcdef"[random_() % 16];
    return line + "\n";
  }

  Frame plain_frame(uint8_t* data, uint32_t length) {
    size_t owner = random_() % kind_.reservations;
    store16(data + kEthernetHeaderSize - 2, kind_.v6 ? ether_type::kIpv6 : ether_type::kIpv4);
    write_ip_header(data + kEthernetHeaderSize, length, protocol::kUdp, 64, prefix(false, owner).base,
                    prefix(true, owner).base)
        .update_checksum();
    return {data, static_cast<uint32_t>(kEthernetHeaderSize + length), {}, {}, 0};
  }

  // FPAC looks through Passport's shim, and reads none of its MACs.
  static void overwrite_with_shim(const IpPacket& ip) {
    passport::Shim shim{ip.payload()};
    shim.flags() = passport::Shim::kVersion;
    shim.slot_count() = 2;
    shim.next_protocol() = protocol::kUdp;
    ip.protocol() = passport::kDefaultProtocol;
  }

  alignas(kLine) uint8_t ring_[kRingSize * kBufferSize] = {};
  const Kind& kind_;
  Packets& packets_;
  std::vector<Reason> reasons_;
  std::mt19937_64 random_{6};
  uint64_t now_ = 0;
  fpac::Table sender_{passport::kDefaultProtocol};
  fpac::Table verifier_{passport::kDefaultProtocol};
};

}  // namespace

void add_fpac(Bench& bench) {
  for (const Kind& kind : kKinds) {
    auto link = std::make_shared<std::unique_ptr<Link>>();
    auto prepare = [link, &kind, &bench] {
      if (!*link) {
        *link = std::make_unique<Link>(kind, bench.packets);
        if (!bench.quick) (*link)->warm_up();
      }
      (*link)->send();
    };
    bench.cases.push_back(
        {kind.name, prepare, [=] { return (*link)->receive(); }, [=] { (*link)->check_verdicts(); }});
  }
}

}  // namespace passgate::bench
