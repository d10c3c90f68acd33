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

    action set_dscp() {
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
        bool refused_at_mac = meta.reason == Reason.bad_destination_mac || meta.reason == Reason.tunnel_policy
                              || meta.reason == Reason.replay_stale || meta.reason == Reason.replay_duplicate;
        if (meta.mode != Mode.enforce) {
            meta.spared = refused_at_mac || meta.reason == Reason.own_source || meta.reason == Reason.unstamped
                          || meta.reason == Reason.bad_shim;
        } else if (meta.lapsed) {
            // Only what a missing key can cause: the AS's other routers still enforce, and trust what we let in.
            meta.spared = meta.reason == Reason.unstamped
                          || (meta.reason == Reason.bad_destination_mac && !meta.tunnel_forbidden);
        }
        if (meta.reason == Reason.none || meta.reason == Reason.bad_transit_mac
            || meta.reason == Reason.replay_table_full || (meta.spared && refused_at_mac)) {
            if (meta.at_destination) { finish_shim(); } else { use_slot(); }
        }
        if (meta.reason == Reason.none) { admit(); }

        Verdict verdict = verdict_of(meta.reason);
        if (meta.spared) { verdict = Verdict.demoted; }
        if (verdict == Verdict.demoted) {
            if (meta.well_formed) { hdr.shim.demoted = 1; }
            // A packet with our own source has no shim, so only its DSCP can say that it came from outside.
            if (meta.mode != Mode.monitor || meta.reason == Reason.own_source) { set_dscp(); }
        }
        if (header_changed && !meta.v6) { hdr.ipv4.checksum = checksum_with(hdr.ipv4, meta.outer.options_sum, 0); }

        if (verdict == Verdict.verified) {
            meta.exit_by = Exit.onward;
        } else {
            meta.exit_by = verdict == Verdict.dropped ? Exit.dropped : Exit.aside;
        }
    }
}
