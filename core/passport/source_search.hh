// Finds the origins of a batch's sources, and fetches what verifying them will take.
//
// That is a chain of cache misses. Each step starts the next link for all the sources at once, and the caller
// has work of its own to do between the steps. A miss in the TLB stalls the processor even in a prefetch, and
// only those that are close together overlap.
#pragma once

#include "core/passport/view.hh"

namespace passgate::passport {

class SourceSearch {
 public:
  // A frame need not be sound. One without a source gets an origin that means nothing.
  SourceSearch(const View& view, const PeerCounts& counts, const Frame* frames, size_t count)
      : view_(view), counts_(counts), count_(count), walk_(view.routes.ids(), read_sources(frames), count) {}

  [[gnu::noinline]] void step() {
    if (stage_ == Stage::routes) {
      if (!walk_.step()) return;
      for (size_t i = 0; i < count_; i++) __builtin_prefetch(&view_.tables.origins[route(i)]);
      stage_ = Stage::origins;
    } else if (stage_ == Stage::origins) {
      for (size_t i = 0; i < count_; i++) origins_[i] = view_.tables.origins[route(i)];
      if (view_.assumes_source()) std::fill_n(origins_, count_, view_.assumed_source());
      for (size_t i = 0; i < count_; i++) {
        PeerId peer = origins_[i].peer();
        __builtin_prefetch(&view_.keys.verify_keys(peer, view_.tables.parity));
        counts_.prefetch(peer);
      }
      stage_ = Stage::done;
    }
  }
  void finish() {
    while (stage_ != Stage::done) step();
  }

  // By frame, once it has finished.
  RouteTable::Id route(size_t frame) const { return walk_.value(frame); }
  Origin origin(size_t frame) const { return origins_[frame]; }

 private:
  enum class Stage : uint8_t { routes, origins, done };

  const Address* read_sources(const Frame* frames) {
    for (size_t i = 0, count = count_; i < count; i++) {
      const uint8_t* data = frames[i].data;
      __builtin_prefetch(data + 64, 1);  // the shim ends in a second cache line
      if (frames[i].length >= kEthernetHeaderSize + ipv4::kHeaderSize &&
          load16(data + 2 * kEthernetAddressSize) == ether_type::kIpv4) {
        sources_[i] = Address::load(data + kEthernetHeaderSize + ipv4::kSource, false);
        continue;
      }
      Address source{};
      find_ip(frames[i], [&](uint8_t* at, size_t size, bool v6) {
        if (size >= fixed_header_size(v6)) source = IpPacket{at, 0, 0, v6}.source();
        return Reason::sound;
      });
      sources_[i] = source;
    }
    return sources_;
  }

  const View& view_;
  const PeerCounts& counts_;
  size_t count_;
  Stage stage_ = Stage::routes;
  Address sources_[kMaxBatch];
  PrefixTrie::Walk walk_;
  Origin origins_[kMaxBatch];
};

}  // namespace passgate::passport
