#pragma once

#include <click/config.h>
#include <click/args.hh>
#include <click/element.hh>

#include <memory>
#include <mutex>

#include "core/frame.hh"

namespace passgate::cll {
class Link;
}
class CllStateFile;

CLICK_DECLS

/*
=c

CLLState(AUTHORITY, KEY [, CERTIFICATE, STATE, ENCRYPT, MTU, LEGACY, LEGACY_BROADCAST, ROLLOVER, RETRY, TRIES,
SKEW, PEERS, CHECKS, BROADCAST_CHECKS, DISABLE])

=s passgate

holds a host's keys, peers and sessions on one LAN

=d

The elements of the cryptographic link layer on one interface name one CLLState. AUTHORITY, KEY and
CERTIFICATE are files from C<passgate cll>. STATE is a file that keeps the peers' timestamps across a restart.
docs/cll-format.md has the other arguments. No handler gives a secret back.

=h stats read-only
Counts of handshakes and of signature checks. C<reset> zeroes them.

=h delays read-only
The microseconds that each of the latest handshakes took.

=h peers read-only
Each peer's MAC, address, protection and roles.

=h address read-only
This host's certified address, and when its certificate ends.

=h certificate read/write
The credential in use, as the line of its file.

=h connect write-only
Starts a handshake with an IPv4 address.

=h rollover write-only
Replaces the keys of every session.

=h forget write-only
Drops every session and handshake.

=a CLLSend, CLLReceive, CLLSort
*/
class CLLState : public Element {
 public:
  CLLState();
  ~CLLState() override;

  const char* class_name() const override { return "CLLState"; }
  const char* port_count() const override { return PORTS_0_0; }

  int configure_phase() const override { return CONFIGURE_PHASE_INFO; }
  int configure(Vector<String>& conf, ErrorHandler* errh) override;
  void add_handlers() override;

  // Reads another element's STATE argument. Null if that fails, or if the state's own arguments were wrong.
  static CLLState* read_from(Args& args);

  // Calls `action(link, now)` while no other thread has the link. It must push no packet, which could come
  // back.
  template <typename Action>
  auto with_link(Action action) {
    std::lock_guard lock(lock_);
    return action(*link_, unix_time());
  }

 private:
  static uint64_t unix_time();

  std::mutex lock_;
  std::unique_ptr<CllStateFile> file_;
  std::unique_ptr<passgate::cll::Link> link_;
};

CLICK_ENDDECLS
