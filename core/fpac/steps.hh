// What FPAC does to a frame: the rules of docs/fpac.md, in their order.
#pragma once

#include <vector>

#include "core/fpac/table.hh"

namespace passgate::fpac {

struct Port {
  uint32_t mtu = 1500;
  std::vector<Address> local;  // where "too big" messages come from
};

// `thread` is the caller's number among those that share the table.

// Each frame needs kMaxOverhead bytes of headroom. "Too big" messages are appended to `made`.
void stamp(const Table& table, const Port& port, Frame* frames, size_t count, std::vector<NewFrame>& made,
           size_t thread = 0);

// Takes at most kMaxBatch frames. Those that are admitted to the reserved class go aside.
void classify(const Table& table, Frame* frames, size_t count, size_t thread = 0);
inline void classify(const Table& table, Frame& frame) { classify(table, &frame, 1); }

Reason strip(uint8_t shim_protocol, Frame& frame);

}  // namespace passgate::fpac
