// The workload as files, for benchmarks of whole engines.
#pragma once

#include <string>

#include "bench/packets/case.hh"

namespace passgate::bench {

// Writes routes.txt, keys.txt, and packets.pcap with the packets of the row `verify`.
void write_workload(const Internet& internet, Packets& packets, const std::string& directory);

}  // namespace passgate::bench
