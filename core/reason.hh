// Why a packet got its verdict. One list gives the enum, the counters' names and the verdicts;
// each system's page under docs/ says when each applies.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "core/lan/cll_reasons.hh"
#include "core/lan/flood_reasons.hh"
#include "core/lan/puzzle_reasons.hh"
#include "core/piskes/dns_reasons.hh"
#include "core/piskes/host_reasons.hh"

namespace passgate {

enum class Verdict : uint8_t { stamped, verified, demoted, dropped, legacy, skipped, passed };

inline constexpr std::array<std::string_view, 7> kVerdictNames = {"stamped", "verified", "demoted", "dropped",
                                                                  "legacy",  "skipped",  "passed"};

#define PASSGATE_ROUTER_REASONS(X) \
  /* any frame */                  \
  X(sound, passed)                 \
  X(not_ip, skipped)               \
  X(unroutable, skipped)           \
  X(truncated, dropped)            \
  X(bad_header, dropped)           \
  X(bad_checksum, dropped)         \
  X(too_many_tags, dropped)        \
  /* captures */                   \
  X(cut_short, skipped)            \
  X(unverifiable, skipped)         \
  /* link control */               \
  X(data, passed)                  \
  X(control, passed)               \
  /* source check */               \
  X(source_ok, passed)             \
  X(foreign_source, dropped)       \
  X(host_shim, dropped)            \
  /* stamping */                   \
  X(shim, stamped)                 \
  X(tunnel, stamped)               \
  X(split, stamped)                \
  X(has_shim, passed)              \
  X(not_ours, legacy)              \
  X(fragment_unstamped, legacy)    \
  X(no_verifier, legacy)           \
  X(too_big, dropped)              \
  /* verification: no shim */      \
  X(own_source, dropped)           \
  X(link_source, legacy)           \
  X(customer_source, legacy)       \
  X(fragment, demoted)             \
  X(shared_origin, legacy)         \
  X(no_origin, legacy)             \
  X(legacy_source, legacy)         \
  X(unstamped_to_legacy, demoted)  \
  X(unconfirmed, demoted)          \
  X(unstamped, dropped)            \
  /* verification: transit */      \
  X(transit_ok, verified)          \
  X(transit_bad_shim, demoted)     \
  X(demoted_upstream, demoted)     \
  X(transit_no_key, demoted)       \
  X(no_slot, demoted)              \
  X(bad_transit_mac, demoted)      \
  X(forged_mark, dropped)          \
  /* verification: destination */  \
  X(destination_ok, verified)      \
  X(demoted_delivered, demoted)    \
  X(no_key, legacy)                \
  X(bad_shim, dropped)             \
  X(bad_destination_mac, dropped)  \
  X(tunnel_policy, dropped)        \
  /* replay suppression */         \
  X(replay_stale, dropped)         \
  X(replay_duplicate, dropped)     \
  X(replay_table_full, demoted)    \
  /* FPAC */                       \
  X(fpac_stamped, stamped)         \
  X(has_code, passed)              \
  X(unreserved, legacy)            \
  X(fpac_exhausted, legacy)        \
  X(fpac_no_room, legacy)          \
  X(fpac_ok, verified)             \
  X(fpac_open, legacy)             \
  X(fpac_jump, legacy)             \
  X(fpac_forged, dropped)          \
  X(fpac_replayed, dropped)        \
  X(fpac_over_rate, dropped)       \
  X(fpac_stripped, passed)         \
  X(mtu_lowered, passed)           \
  /* stripping and repair */       \
  X(untouched, passed)             \
  X(stripped, passed)              \
  X(decapsulated, passed)          \
  X(quote_repaired, passed)        \
  X(quote_short, passed)           \
  X(mss_clamped, passed)

#define PASSGATE_REASONS(X)  \
  PASSGATE_ROUTER_REASONS(X) \
  PASSGATE_DNS_REASONS(X)    \
  PASSGATE_HOST_REASONS(X)   \
  PASSGATE_CLL_REASONS(X)    \
  PASSGATE_FLOOD_REASONS(X)  \
  PASSGATE_PUZZLE_REASONS(X)

enum class Reason : uint8_t {
#define X(name, verdict) name,
  PASSGATE_REASONS(X)
#undef X
};

inline constexpr std::array kReasonNames = {
#define X(name, verdict) std::string_view(#name),
    PASSGATE_REASONS(X)
#undef X
};

// Apart from the names, or GCC looks a constant's verdict up at run time.
inline constexpr Verdict kVerdicts[] = {
#define X(name, verdict) Verdict::verdict,
    PASSGATE_REASONS(X)
#undef X
};

constexpr std::string_view name_of(Reason reason) { return kReasonNames[static_cast<size_t>(reason)]; }
constexpr Verdict verdict_of(Reason reason) { return kVerdicts[static_cast<size_t>(reason)]; }

}  // namespace passgate
