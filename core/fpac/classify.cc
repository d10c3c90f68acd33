// Admission, in stages over a batch. Each stage asks for the memory that the next will read, and only the
// last changes any state, packet by packet, so no verdict depends on where batches are cut.
#include "core/fpac/steps.hh"
#include "core/fpac/usual.hh"
#include "core/prefetch.hh"

namespace passgate::fpac {
namespace {

constexpr size_t kHeaderLead = 8;  // packets between asking for a header and reading it

// What is known of a packet, stage by stage.
struct Claim {
  const Reservation* reservation;  // at first a guess; null if there is none
  Reservation::Epoch* epoch;       // null if it is open
  Window* window;                  // null unless the code is authentic
  uint64_t position;
  uint32_t bytes;  // to pay for
  bool v6;

  void accept(const std::optional<Serial>& serial) {
    window = serial ? &epoch->windows[serial->tag] : nullptr;
    if (!serial) return;
    position = serial->position;
    window->prefetch(position);
  }
};

// False if the packet is not a usual one of this family.
template <bool kV6>
bool guess(const Index& coded, uint8_t shim_protocol, const Frame& frame, Claim& claim) {
  Usual<kV6> packet(frame);
  uint32_t bytes = packet.host_length(shim_protocol);
  if (!bytes) return false;
  const Reservation* reservation = coded.guess(packet.code().number(), packet.ends());
  prefetch_line(reservation);
  claim.reservation = reservation;
  claim.bytes = bytes;
  claim.v6 = kV6;
  return true;
}

// True if the guess was right, and the code's opening has begun.
template <bool kV6>
bool confirm(const Frame& frame, Claim& claim, AesPair::Job& job) {
  Usual<kV6> packet(frame);
  Code code = packet.code();
  const Reservation& reservation = *claim.reservation;
  Reservation::Epoch* epoch = reservation.epoch(code.epoch());
  if (!reservation.usual() || !epoch || reservation.number() != code.number() ||
      !reservation.matches(packet.ends()))
    return false;
  reservation.prefetch_account();
  epoch->prefetch();
  claim.epoch = epoch;
  epoch->cipher.begin_opening(code, Cipher::unattached(code), job);
  return true;
}

// What `guess` and `confirm` do for most packets, for any.
__attribute__((noinline, flatten)) void look_up(const Snapshot& table, uint8_t shim_protocol,
                                                const Frame& frame, Claim& claim, AesPair::Job& job) {
  claim = {};
  job.keys = nullptr;
  IpPacket ip{};
  if (parse_frame(frame, ip) != Reason::sound) return;
  HostPacket packet(ip, shim_protocol);
  Code code = find_code(ip);
  auto fits = [&](const Reservation& it) { return it.number() == code.number() && it.epoch(code.epoch()); };
  const Reservation* coded = code ? table.coded.find(code.number(), packet.ends(), fits) : nullptr;
  claim.reservation = coded ? coded : table.open.find(packet.ends());
  claim.bytes = packet.length(ip, code);
  if (!coded) return;

  claim.epoch = coded->epoch(code.epoch());
  if (code.size != code_size(coded->profile())) return;
  const Cipher& cipher = claim.epoch->cipher;
  Block covered = coded->attached() ? cipher.sampled(code, packet) : Cipher::unattached(code);
  if (coded->profile() == Profile::aes) return cipher.begin_opening(code, covered, job);
  claim.accept(cipher.open_blowfish(code, covered, coded->attached()));
}

__attribute__((flatten)) void look_up_all(const Snapshot& table, uint8_t shim_protocol, const Frame* frames,
                                          size_t count, Claim* claims, AesPair::Job* jobs) {
  for (size_t i = 0; i < std::min(kHeaderLead, count); i++) prefetch_line(frames[i].data);
  for (size_t i = 0; i < count; i++) {
    if (i + kHeaderLead < count) prefetch_line(frames[i + kHeaderLead].data);
    if (!guess<false>(table.coded, shim_protocol, frames[i], claims[i]) &&
        !guess<true>(table.coded, shim_protocol, frames[i], claims[i]))
      claims[i].reservation = nullptr;
  }
  for (size_t i = 0; i < count; i++) {
    bool confirmed = claims[i].reservation && (claims[i].v6 ? confirm<true>(frames[i], claims[i], jobs[i])
                                                            : confirm<false>(frames[i], claims[i], jobs[i]));
    if (!confirmed) look_up(table, shim_protocol, frames[i], claims[i], jobs[i]);
  }
}

Reason admit(const Claim& claim, uint64_t now) {
  if (claim.window)
    return claim.reservation->admit_authentic(*claim.window, claim.position, claim.bytes, now);
  if (claim.epoch) return claim.reservation->refuse_forged();
  return claim.reservation ? claim.reservation->admit_open(claim.bytes, now) : Reason::unreserved;
}

}  // namespace

void classify(const Table& table, Frame* frames, size_t count, size_t thread) {
  Table::Reader snapshot(table, thread);
  if (snapshot->reservations.empty()) {
    for (size_t i = 0; i < count; i++) frames[i].conclude(Reason::unreserved);
    return;
  }
  Claim claims[kMaxBatch];
  AesPair::Job jobs[kMaxBatch];
  look_up_all(*snapshot, table.shim_protocol(), frames, count, claims, jobs);

  AesPair::encrypt(jobs, count, table.kernel());
  for (size_t i = 0; i < count; i++) {
    if (jobs[i].keys) claims[i].accept(claims[i].epoch->cipher.finish_opening(jobs[i]));
  }

  for (size_t i = 0; i < count; i++) {
    Reason reason = admit(claims[i], frames[i].time);
    if (reason == Reason::fpac_ok || reason == Reason::fpac_open) {
      frames[i].reason = reason;
      frames[i].exit = Exit::aside;
    } else {
      frames[i].conclude(reason);
    }
  }
}

}  // namespace passgate::fpac
