// The hosts that have proved who they are. Nothing unauthenticated makes an entry.
#pragma once

#include <unordered_map>

#include "core/lan/cll/budget.hh"
#include "core/lan/cll/session.hh"

namespace passgate::cll {

// A big-endian number in the state file. It changes in one store, so a killed engine leaves no half of it.
class Stored {
 public:
  uint64_t get() const { return be64toh(value_); }
  void set(uint64_t value) { value_ = htobe64(value); }

 private:
  uint64_t value_ = 0;
};

// What is remembered of a peer across a restart.
struct Record {
  Stored mac;  // in the upper six bytes
  Stored last_request;
  Stored last_signed;
  Stored address;        // in the upper four bytes
  Stored certified_end;  // in seconds
};

// The caller's memory, usually a mapped file.
struct Memory {
  Stored* last_sent;
  Record* records;
  size_t count;
};

struct Peer {
  // The last request that was answered, until the peer uses its session.
  struct Answer {
    Block nonce;
    Bytes reply;
    uint32_t session;
    uint64_t sent_at;
  };

  explicit Peer(Record& stored) : record(stored) {}

  Mac mac() const { return record.mac.get() >> 16; }
  Ipv4 address() const { return record.address.get() >> 32; }
  bool is_certified(uint64_t now) const { return now / kSecond < record.certified_end.get(); }

  // A DHCP server can certify any MAC, but must not take over that of a router or another fixed host.
  bool is_usurped_by(const Certificate& certificate, uint64_t now) const;

  // The newest session that both sides have, or null.
  Session* sending_session(uint64_t now) const;
  Session* receiving_session(uint32_t number, uint64_t now) const;
  Session& add(std::unique_ptr<Session> session);

  Record& record;
  Credential credential;  // the last that came with a good signature; empty after a restart
  std::vector<std::unique_ptr<Session>> sessions;  // oldest first
  std::optional<Answer> answer;
  uint64_t heard_at = 0;
  Budget rollovers{100};
  Budget recoveries{1};
};

class Peers {
 public:
  Peers(const Memory& memory, uint64_t skew);

  Peer* find(Mac mac) {
    auto found = by_mac_.find(mac);
    return found == by_mac_.end() ? nullptr : &found->second;
  }
  // The peer whose certificate for the address is still valid, or null.
  Peer* owner_of(Ipv4 address, uint64_t now);
  // Notes a credential whose holder has just signed something fresh. Null if there is no room.
  Peer* admit(const Credential& credential, uint64_t now);
  // Destroys the keys whose time is over.
  void expire(uint64_t now);

  size_t size() const { return by_mac_.size(); }
  auto begin() { return by_mac_.begin(); }
  auto end() { return by_mac_.end(); }

 private:
  bool evict(uint64_t now);
  void unindex(const Peer& peer);

  uint64_t skew_;
  std::unordered_map<Mac, Peer> by_mac_;
  std::unordered_map<Ipv4, Mac> by_address_;
  std::vector<Record*> free_;
};

}  // namespace passgate::cll
