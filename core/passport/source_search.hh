// Finds the origins of some frames' sources, and fetches what verifying them will take.
//
// That is a chain of cache misses. Each step starts the next link for all the sources at once, and the caller
// has work of its own to do between the steps.
#pragma once

#include "core/passport/view.hh"
#include "core/prefetch.hh"

namespace passgate::passport {

class SourceSearch {
 public:
  // Misses in the TLB overlap only within a burst of prefetches, but a longer one overflows the processor's
  // queue of misses, which then ignores the rest.
  static constexpr size_t kMostFrames = 16;

  // A frame need not be sound. One without a source gets an origin that means nothing.
  SourceSearch(const View& view, const PeerCounts& counts, const Frame* frames, size_t count)
      : view_(view), counts_(counts), count_(count), walk_(view.routes.ids(), read_sources(frames), count) {}

  // Returns whether the search has ended.
  bool step() {
    size_t count = count_;
    const Origin* origins = view_.tables.origins.data();
    if (stage_ == Stage::routes) {
      if (!walk_.step()) return false;
      for (size_t i = 0; i < count; i++) prefetch_line(&origins[route(i)]);
      stage_ = Stage::origins;
    } else if (stage_ == Stage::origins) {
      const auto* keys = &view_.keys.verify_keys(kNoPeer, view_.tables.parity);
      for (size_t i = 0; i < count; i++) prefetch_line(&keys[(origins_[i] = origins[route(i)]).peer()]);
      if (view_.assumes_source()) std::fill_n(origins_, count, view_.assumed_source());
      stage_ = Stage::counts;
    } else if (stage_ == Stage::counts) {
      for (size_t i = 0; i < count; i++) counts_.prefetch(origins_[i].peer());
      stage_ = Stage::done;
    }
    return stage_ == Stage::done;
  }

  // By frame, once it has ended.
  RouteTable::Id route(size_t frame) const { return walk_.value(frame); }
  Origin origin(size_t frame) const { return origins_[frame]; }

 private:
  enum class Stage : uint8_t { routes, origins, counts, done };

  const Address* read_sources(const Frame* frames) {
    for (size_t i = 0, count = count_; i < count; i++) {
      const uint8_t* data = frames[i].data;
      prefetch_line(data + 64);  // the shim ends in a second cache line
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
  Address sources_[kMostFrames];
  PrefixTrie::Walk walk_;
  Origin origins_[kMostFrames];
};

}  // namespace passgate::passport
