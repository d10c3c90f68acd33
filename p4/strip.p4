// Classes a packet and removes a finished shim, like PassportStrip.

const bit<2> NOT_ECN_CAPABLE = 0;
const bit<2> CONGESTION_EXPERIENCED = 3;

#define CARRY_INWARD(outer, inner) \
    if (outer.ttl < inner.ttl) { inner.ttl = outer.ttl; } \
    if (hdr.shim.demoted == 1) { inner.dscp = outer.dscp; } \
    if (outer.ecn == CONGESTION_EXPERIENCED && inner.ecn != NOT_ECN_CAPABLE) { inner.ecn = outer.ecn; }

control Strip(inout headers_t hdr, inout metadata_t meta) {
    // Where neighbours use addresses of ours, on any of the AS's routers.
    table link_subnets {
        key = {
            meta.v6: exact @name("v6");
            meta.outer.source: lpm @name("prefix");
        }
        actions = { NoAction; }
        const default_action = NoAction();
        size = PORT_PREFIXES;
    }

    table local_addresses {
        key = {
            meta.v6: exact @name("v6");
            meta.outer.destination: exact @name("address");
        }
        actions = { NoAction; }
        const default_action = NoAction();
        size = LOCAL_ADDRESSES;
    }

    action restore_header() {
        if (!meta.v6) {
            hdr.ipv4.protocol = hdr.shim.next_protocol;
            hdr.ipv4.length = hdr.ipv4.length - (bit<16>)meta.shim_length;
            if (hdr.shim.may_fragment == 1) { hdr.ipv4.fragment = hdr.ipv4.fragment & ~DONT_FRAGMENT; }
            hdr.ipv4.checksum = checksum_with(hdr.ipv4, meta.outer.options_sum, 0);
        } else {
            hdr.ipv6.payload_length = hdr.ipv6.payload_length - (bit<16>)meta.shim_length;
            if (hdr.hop_by_hop.isValid()) {
                hdr.hop_by_hop.next_header = hdr.shim.next_protocol;
            } else {
                hdr.ipv6.next_header = hdr.shim.next_protocol;
            }
        }
        meta.strip_reason = Reason.stripped;
    }

    action decapsulate() {
        if (meta.v6) {
            CARRY_INWARD(hdr.ipv6, hdr.inner_ipv6)
        } else {
            CARRY_INWARD(hdr.ipv4, hdr.inner_ipv4)
            hdr.inner_ipv4.checksum = checksum_with(hdr.inner_ipv4, meta.inner.options_sum, 0);
        }
        hdr.ipv4.setInvalid();
        hdr.ipv6.setInvalid();
        hdr.hop_by_hop.setInvalid();
        hdr.options.pop_front(OPTION_WORDS);
        hdr.more_options.setInvalid();
        meta.strip_reason = Reason.decapsulated;
    }

    action remove_shim() {
        hdr.shim.setInvalid();
        hdr.sequence.setInvalid();
        hdr.destination_mac.setInvalid();
        hdr.only_slot.setInvalid();
        hdr.earlier_slots.setInvalid();
        hdr.slot.setInvalid();
        hdr.later_slots.setInvalid();
    }

    apply {
        meta.strip_reason = Reason.untouched;
        meta.exit_by = Exit.aside;
        if (meta.well_formed) {
            if (hdr.shim.demoted == 0) { meta.exit_by = Exit.onward; }
            bool wanted = meta.port.strips == Strips.all;
            if (local_addresses.apply().hit) { wanted = true; }
            if (wanted && hdr.shim.index == FINISHED) {
                if (hdr.shim.tunnel == 1) { decapsulate(); } else { restore_header(); }
                remove_shim();
            }
        } else if (!meta.claims_shim && meta.source.asn == meta.router.asn) {
            if (link_subnets.apply().miss) { meta.exit_by = Exit.onward; }
            bit<6> dscp = meta.v6 ? hdr.ipv6.dscp : hdr.ipv4.dscp;
            if (meta.mode != Mode.enforce && dscp == meta.router.demoted_dscp) { meta.exit_by = Exit.aside; }
        }
    }
}
