// Ends what the parser began: is the packet sound and routable, and is its shim well formed?
// On a port for captures it also does CaptureCheck's work.

control Soundness(inout headers_t hdr, inout metadata_t meta) {
    action check(inout Reason soundness, in ipv4_h ipv4, in bit<32> options_sum, in address_t source,
                 in address_t destination) {
        if (!meta.v6 && checksum_with(ipv4, options_sum, ipv4.checksum) != 0) {
            soundness = Reason.bad_checksum;
        } else if (!routable(meta.v6, source) || !routable(meta.v6, destination)) {
            soundness = Reason.unroutable;
        }
    }

    action check_capture() {
        meta.entry_reason = meta.outer.soundness;
        if (meta.outer.soundness == Reason.truncated) {
            meta.entry_reason = Reason.cut_short;
        } else if (meta.outer.soundness == Reason.bad_header || meta.outer.soundness == Reason.too_many_tags) {
            meta.entry_reason = Reason.unverifiable;
        } else if (meta.outer.soundness == Reason.bad_checksum) {
            meta.entry_reason = Reason.unroutable;
            if (routable(false, meta.outer.source) && routable(false, meta.outer.destination)) {
                hdr.ipv4.checksum = checksum_with(hdr.ipv4, meta.outer.options_sum, 0);
                meta.outer.soundness = Reason.sound;
                meta.entry_reason = Reason.checksum_mended;
            }
        }
        if (meta.outer.soundness != Reason.sound) { meta.exit_by = Exit.aside; }
    }

    action check_shim() {
        bool hollow = meta.outer.length == 40 + meta.shim_length && hdr.shim.next_protocol != PROTOCOL_NONE;
        meta.well_formed = hdr.shim.next_protocol != meta.outer.protocol
            && ((meta.v6 && hdr.shim.next_protocol != PROTOCOL_HOP_BY_HOP && !hollow)
                || (!meta.v6 && hdr.ipv4.fragment & MORE_FRAGMENTS_AND_OFFSET == 0));
    }

    action check_tunnel() {
        meta.well_formed = meta.well_formed && meta.inner.soundness == Reason.sound
            && ((meta.v6 && hdr.shim.next_protocol == PROTOCOL_IPV6)
                || (!meta.v6 && hdr.shim.next_protocol == PROTOCOL_IPV4))
            && meta.outer.header_length + meta.shim_length + meta.inner.length == meta.outer.length
            && meta.inner.source == meta.outer.source && meta.inner.protocol != meta.outer.protocol;
    }

    apply {
        if (meta.outer.soundness == Reason.sound) {
            check(meta.outer.soundness, hdr.ipv4, meta.outer.options_sum, meta.outer.source, meta.outer.destination);
        }
        if (meta.port.capture) { check_capture(); }

        meta.claims_shim = meta.outer.soundness == Reason.sound && meta.outer.protocol == meta.router.shim_protocol;
        if (meta.claims_shim && hdr.destination_mac.isValid()) {
            check_shim();
            if (hdr.shim.tunnel == 1) {
                if (meta.inner.soundness == Reason.sound) {
                    check(meta.inner.soundness, hdr.inner_ipv4, meta.inner.options_sum, meta.inner.source,
                          meta.inner.destination);
                }
                check_tunnel();
            }
        }
    }
}
