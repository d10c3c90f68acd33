// The least that a pipeline can do and still be timed by p4_rate.py: count each frame, and send it on.

#include <core.p4>
#include <v1model.p4>

struct nothing_t {}
struct no_metadata_t {}

parser Parse(packet_in packet, out nothing_t hdr, inout no_metadata_t meta, inout standard_metadata_t standard) {
    state start { transition accept; }
}

control CountAndSend(inout nothing_t hdr, inout no_metadata_t meta, inout standard_metadata_t standard) {
    counter(256, CounterType.packets) reasons;

    apply {
        reasons.count(0x24);  // `untouched`, on port 0
        standard.egress_spec = 1;
    }
}

control NoEgress(inout nothing_t hdr, inout no_metadata_t meta, inout standard_metadata_t standard) { apply {} }
control NoChecksum(inout nothing_t hdr, inout no_metadata_t meta) { apply {} }
control EmitFrame(packet_out packet, in nothing_t hdr) { apply {} }

V1Switch(Parse(), NoChecksum(), CountAndSend(), NoEgress(), NoChecksum(), EmitFrame()) main;
