// Gives a packet that nothing has refused its reason, and makes the changes that each reason calls for.

control Conclude(inout headers_t hdr, inout metadata_t meta) {
    bool header_changed = false;

    action use_slot() {
        if (hdr.only_slot.isValid()) {
            hdr.only_slot.value = 0;
        } else {
            hdr.slot.value = 0;
        }
        hdr.shim.index = hdr.shim.index + 1;
    }

    action finish_shim() {
        hdr.destination_mac.value = 0;
        hdr.shim.index = FINISHED;
        if (hdr.shim.tunnel == 1) {
            meta.outer.destination = meta.inner.destination;
            if (meta.v6) {
                hdr.ipv6.destination = hdr.inner_ipv6.destination;
            } else {
                hdr.ipv4.destination = hdr.inner_ipv4.destination;
            }
            header_changed = true;
        }
    }

    action demote() {
        if (meta.well_formed) { hdr.shim.demoted = 1; }
        if (meta.v6) {
            hdr.ipv6.dscp = meta.router.demoted_dscp;
        } else {
            hdr.ipv4.dscp = meta.router.demoted_dscp;
        }
        header_changed = true;
    }

    action admit() {
        if (!meta.at_destination) {
            meta.reason = Reason.transit_ok;
        } else if (!meta.source.upgraded) {
            meta.reason = Reason.no_key;
            hdr.shim.demoted = 1;
        } else if (hdr.shim.demoted == 1) {
            meta.reason = Reason.demoted_delivered;
        } else {
            meta.reason = Reason.destination_ok;
        }
    }

    apply {
        if (meta.reason == Reason.none || meta.reason == Reason.bad_transit_mac
            || meta.reason == Reason.replay_table_full) {
            if (meta.at_destination) { finish_shim(); } else { use_slot(); }
        }
        if (meta.reason == Reason.none) { admit(); }

        Verdict verdict = verdict_of(meta.reason);
        if (verdict == Verdict.demoted) { demote(); }
        if (header_changed && !meta.v6) { hdr.ipv4.checksum = checksum_with(hdr.ipv4, meta.outer.options_sum, 0); }

        if (verdict == Verdict.verified) {
            meta.exit_by = Exit.onward;
        } else {
            meta.exit_by = verdict == Verdict.dropped ? Exit.dropped : Exit.aside;
        }
    }
}
