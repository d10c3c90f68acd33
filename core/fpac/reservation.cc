#include "core/fpac/reservation.hh"

namespace passgate::fpac {
namespace {

// Errs towards false. An address is routable if the one made of its first two bytes and zeros is.
bool all_routable(const Prefix& prefix) {
  if (prefix.length < 8) return false;
  Address start = prefix.base.masked(16);
  for (uint64_t step = 0; step < 1U << std::max(16 - prefix.length, 0); step++) {
    if (!Address{start.high + (step << 48), 0, start.v6}.routable()) return false;
  }
  return true;
}

}  // namespace

Reservation::Reservation(const Declaration& declaration, const Reservation* former, const Settings& settings)
    : number_(declaration.name.number),
      v6_(declaration.destination.base.v6),
      profile_(declaration.scheme.profile),
      attached_(declaration.scheme.attached),
      usual_(profile_ == Profile::aes && !attached_ && all_routable(declaration.name.source) &&
             all_routable(declaration.destination)),
      pattern_(declaration.name.source, declaration.destination),
      account_owner_(former ? former->account_owner_ : std::make_shared<Account>(settings.threads)),
      declared_(declaration) {
  account_ = account_owner_.get();

  const Scheme& scheme = declaration.scheme;
  bool same_numbers =
      former && profile_ == former->profile_ && scheme.senders == former->declared_.scheme.senders;
  for (unsigned number : {0, 1}) {
    const std::optional<Block>& secret = declaration.secrets[number];
    if (!secret) continue;
    bool kept = same_numbers && secret == former->declared_.secrets[number];
    epoch_owners_[number] =
        kept ? former->epoch_owners_[number] : std::make_shared<Epoch>(*secret, scheme, settings.kernel);
    epochs_[number] = epoch_owners_[number].get();
  }
}

void Reservation::take_effect() const {
  std::lock_guard guard(account_->lock);
  account_->policer.set_limits(declared_.rate, declared_.burst);
  if (declared_.send_epoch) {
    uint64_t& count = epochs_[*declared_.send_epoch]->count;
    count = std::max(count, declared_.least_count);
  }
}

Reservation::Counters Reservation::counters() const {
  std::lock_guard guard(account_->lock);
  return account_->counters;
}

uint64_t Reservation::sent() const {
  std::lock_guard guard(account_->lock);
  return declared_.send_epoch ? epochs_[*declared_.send_epoch]->count : 0;
}

std::optional<Reservation::Turn> Reservation::take_turn() const {
  Epoch& epoch = *epochs_[*declared_.send_epoch];
  std::lock_guard guard(account_->lock);
  if (epoch.count >= send_limit()) return std::nullopt;
  uint64_t count = epoch.count++;
  if (std::pair wanted(declared_.tag, count / Cipher::kSendWindow); epoch.order_for != wanted) {
    epoch.order = epoch.cipher.order(wanted.first, wanted.second);
    epoch.order_for = wanted;
  }
  uint64_t place = count % Cipher::kSendWindow;
  return Turn{count, count - place + epoch.order[place]};
}

void Reservation::seal(const Code& code, const HostPacket& packet, const Turn& turn) const {
  unsigned epoch = *declared_.send_epoch;
  store16(code.label(), Code::kVersion | (epoch ? Code::kEpoch : 0) | number_);
  epochs_[epoch]->cipher.seal(code, packet, attached_, turn.count, {declared_.tag, turn.position});
}

Reason Reservation::admit_open(uint32_t bytes, uint64_t now) const {
  std::lock_guard guard(account_->lock);
  return police(bytes, now, Reason::fpac_open);
}

Reason Reservation::refuse_forged() const {
  std::lock_guard guard(account_->lock);
  account_->counters.forged++;
  return Reason::fpac_forged;
}

}  // namespace passgate::fpac
