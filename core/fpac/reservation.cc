#include "core/fpac/reservation.hh"

namespace passgate::fpac {

void Reservation::declare(const Declaration& declaration) {
  const Scheme& scheme = declaration.scheme;
  bool same_numbers =
      scheme.profile == declared_.scheme.profile && scheme.senders == declared_.scheme.senders;
  for (unsigned number : {0, 1}) {
    const std::optional<Block>& secret = declaration.secrets[number];
    std::optional<Epoch>& epoch = epochs_[number];
    if (!secret) {
      epoch.reset();
    } else if (epoch && same_numbers && secret == declared_.secrets[number]) {
      if (scheme.attached != declared_.scheme.attached) epoch->cipher = Cipher(*secret, scheme);
      epoch->order.clear();
    } else {
      epoch = Epoch{Cipher(*secret, scheme), std::vector<Window>(scheme.senders)};
    }
    if (epoch && declaration.send_epoch == number)
      epoch->count = std::max(epoch->count, declaration.least_count);
  }
  policer_.set_limits(declaration.rate, declaration.burst);
  declared_ = declaration;
}

void Reservation::seal(const Code& code, const HostPacket& packet) {
  unsigned number = *declared_.send_epoch;
  Epoch& epoch = *epochs_[number];
  uint64_t count = epoch.count++;
  uint64_t turn = count % Cipher::kSendWindow;
  if (turn == 0 || epoch.order.empty())
    epoch.order = epoch.cipher.order(declared_.tag, count / Cipher::kSendWindow);

  store16(code.label(), Code::kVersion | (number ? Code::kEpoch : 0) | declared_.name.number);
  epoch.cipher.seal(code, packet, count, {declared_.tag, count - turn + epoch.order[turn]});
}

// Nothing changes before the code has proved authentic, and only a new packet spends tokens.
Reason Reservation::admit_coded(const Code& code, const HostPacket& packet, uint64_t now) {
  Epoch& epoch = *epochs_[code.epoch()];
  auto serial = code.size == declared_.scheme.code_size() ? epoch.cipher.open(code, packet) : std::nullopt;
  if (!serial) {
    counters_.forged++;
    return Reason::fpac_forged;
  }
  Window::Result result =
      epoch.windows[serial->tag].admit(serial->position, declared_.scheme.profile == Profile::blowfish);
  if (result == Window::Result::replayed) {
    counters_.replayed++;
    return Reason::fpac_replayed;
  }
  return result == Window::Result::fresh ? police(packet, now, Reason::fpac_ok) : Reason::fpac_jump;
}

Reason Reservation::police(const HostPacket& packet, uint64_t now, Reason admitted) {
  bool within_rate = policer_.admit(packet.length(), now);
  (within_rate ? counters_.admitted : counters_.over_rate)++;
  return within_rate ? admitted : Reason::fpac_over_rate;
}

}  // namespace passgate::fpac
