#include "core/lan/cll/peers.hh"

namespace passgate::cll {
namespace {

// The one in use, the one before it, and the two that crossing handshakes can make.
constexpr size_t kMostSessions = 4;

}  // namespace

bool Peer::is_usurped_by(const Certificate& certificate, uint64_t now) const {
  return certificate.flags() & Certificate::kLease && credential.size() == kCertificateSize &&
         is_certified(now) && certificate.key() != subject_of(credential).key();
}

Session* Peer::sending_session(uint64_t now) const {
  for (auto session = sessions.rbegin(); session != sessions.rend(); ++session) {
    if ((*session)->confirmed) return now < (*session)->send_until ? session->get() : nullptr;
  }
  return nullptr;
}

Session* Peer::receiving_session(uint32_t number, uint64_t now) const {
  for (auto session = sessions.rbegin(); session != sessions.rend(); ++session) {
    if ((*session)->number() == number && now < (*session)->receive_until) return session->get();
  }
  return nullptr;
}

Session& Peer::add(std::unique_ptr<Session> session) {
  if (sessions.size() == kMostSessions) {
    // Handshakes whose replies get lost must not push out the keys that are in use.
    auto unconfirmed = [](const auto& old) { return !old->confirmed; };
    bool several = std::count_if(sessions.begin(), sessions.end(), unconfirmed) > 1;
    sessions.erase(several ? std::find_if(sessions.begin(), sessions.end(), unconfirmed) : sessions.begin());
  }
  return *sessions.emplace_back(std::move(session));
}

Peers::Peers(const Memory& memory, uint64_t skew) : skew_(skew) {
  for (size_t i = memory.count; i-- > 0;) {
    Record& record = memory.records[i];
    Peer peer(record);
    if (peer.mac() == 0 || find(peer.mac())) {
      free_.push_back(&record);
      continue;
    }
    // An address may have passed from one host to another.
    Peer* rival = owner_of(peer.address(), 0);
    if (!rival || rival->record.certified_end.get() < record.certified_end.get()) {
      by_address_[peer.address()] = peer.mac();
    }
    by_mac_.try_emplace(peer.mac(), record);
  }
}

Peer* Peers::owner_of(Ipv4 address, uint64_t now) {
  auto found = by_address_.find(address);
  Peer* peer = found == by_address_.end() ? nullptr : find(found->second);
  return peer && peer->is_certified(now) ? peer : nullptr;
}

Peer* Peers::admit(const Credential& credential, uint64_t now) {
  Certificate certificate = subject_of(credential);
  Peer* peer = find(certificate.mac());
  if (!peer) {
    if (free_.empty() && !evict(now)) return nullptr;
    Record& record = *free_.back();
    free_.pop_back();
    record = {};
    record.mac.set(certificate.mac() << 16);
    peer = &by_mac_.try_emplace(certificate.mac(), record).first->second;
  }
  if (peer->credential != credential) {
    unindex(*peer);
    peer->credential = credential;
    peer->record.address.set(uint64_t{certificate.ipv4()} << 32);
    peer->record.certified_end.set(certificate.end() / kSecond);
  }
  by_address_[peer->address()] = peer->mac();
  return peer;
}

void Peers::unindex(const Peer& peer) {
  auto found = by_address_.find(peer.address());
  if (found != by_address_.end() && found->second == peer.mac()) by_address_.erase(found);
}

// A peer may go only when all its frames are stale: else forgetting it would let them be replayed.
bool Peers::evict(uint64_t now) {
  Peer* quietest = nullptr;
  uint64_t earliest = now - std::min(now, skew_);
  for (auto& [mac, peer] : by_mac_) {
    uint64_t last = std::max({peer.record.last_request.get(), peer.record.last_signed.get(), peer.heard_at});
    if (last < earliest) {
      quietest = &peer;
      earliest = last;
    }
  }
  if (!quietest) return false;
  unindex(*quietest);
  free_.push_back(&quietest->record);
  by_mac_.erase(quietest->mac());
  return true;
}

void Peers::expire(uint64_t now) {
  for (auto& [mac, peer] : by_mac_) {
    auto over = [now](const auto& session) { return now >= session->receive_until; };
    peer.sessions.erase(std::remove_if(peer.sessions.begin(), peer.sessions.end(), over),
                        peer.sessions.end());
  }
}

}  // namespace passgate::cll
