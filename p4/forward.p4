// Counts a packet's reasons and sends it on. A trial goes back to P4Runtime with a report, even if dropped.

control Forward(inout headers_t hdr, in metadata_t meta, inout standard_metadata_t standard) {
    counter<bit<17>>(1 << 17, CounterType.packets) reasons;  // by ingress port, then reason
    // The packets that `enforce` drops: by ingress port, whether they were spared, and the reason's low bits.
    counter<bit<15>>(1 << 15, CounterType.packets) refusals;

    action count(in Reason reason) {
        if (reason != Reason.none) { reasons.count(meta.ingress_port ++ (bit<8>)reason); }
    }

    action count_every_step() {
        count(meta.entry_reason);
        count(meta.reason);
        count(meta.strip_reason);
    }

    apply {
        count_every_step();
        if (verdict_of(meta.reason) == Verdict.dropped) {
            refusals.count(meta.ingress_port ++ (bit<1>)meta.spared ++ ((bit<8>)meta.reason)[4:0]);
        }
        if (hdr.trial.isValid()) {
            hdr.report = {(bit<8>)meta.exit_by, (bit<8>)meta.entry_reason, (bit<8>)meta.reason,
                          (bit<8>)meta.strip_reason};
            standard.egress_spec = CPU_PORT;
        } else if (meta.exit_by == Exit.onward) {
            standard.egress_spec = meta.port.output;
        } else if (meta.exit_by == Exit.aside) {
            standard.egress_spec = meta.port.aside;
        } else {
            mark_to_drop(standard);
        }
    }
}
