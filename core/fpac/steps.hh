// What FPAC does to a frame: the rules of docs/fpac.md, in their order.
#pragma once

#include <vector>

#include "core/fpac/table.hh"

namespace passgate::fpac {

struct Port {
  uint32_t mtu = 1500;
  std::vector<Address> local;  // where "too big" messages come from
};

// Each frame needs kMaxOverhead bytes of headroom. "Too big" messages are appended to `made`.
void stamp(const Table& table, const Port& port, Frame* frames, size_t count, std::vector<NewFrame>& made);

// Frames that are admitted to the reserved class go aside.
void classify(const Table& table, Frame& frame);

Reason strip(uint8_t shim_protocol, Frame& frame);

}  // namespace passgate::fpac
