// The rows of the verification tables that come before any MAC. A packet that passes them keeps Reason.none.

control Screen(inout headers_t hdr, inout metadata_t meta) {
    action from_link() { meta.reason = Reason.link_source; }
    action from_customer() { meta.reason = Reason.customer_source; }
    action from_elsewhere() { meta.reason = Reason.own_source; }

    // The parts of our own space that may arrive on a port. A link goes before a customer.
    table own_sources {
        key = {
            meta.ingress_port: exact @name("port");
            meta.v6: exact @name("v6");
            meta.outer.source: ternary @name("prefix");
        }
        actions = { from_link; from_customer; @defaultonly from_elsewhere; }
        const default_action = from_elsewhere();
        size = PORT_PREFIXES;
    }

    action set_peer(bit<1> confirmed, bit<32> generation) {
        meta.source.upgraded = true;
        meta.source.confirmed = confirmed == 1;
        meta.source.generation = generation;
    }

    table source_peers {
        key = { meta.source.asn: exact @name("asn"); }
        actions = { set_peer; @defaultonly NoAction; }
        const default_action = NoAction();
        size = PEERS;
    }

    table destination_peers {
        key = { meta.destination_as: exact @name("asn"); }
        actions = { NoAction; }
        const default_action = NoAction();
        size = PEERS;
    }

    apply {
        source_peers.apply();
        if (meta.source.asn == meta.router.asn) {
            bool let_in = meta.mode != Mode.enforce;
            if (own_sources.apply().hit) { let_in = true; }
            if (let_in && meta.claims_shim) { meta.reason = Reason.host_shim; }
        } else if (meta.router.demotes_fragments && !hdr.shim.isValid() && meta.long_chain) {
            meta.reason = Reason.long_chain;
        } else if (meta.router.demotes_fragments
                   && ((!hdr.shim.isValid() && hdr.fragment.isValid())
                       || (!meta.v6 && hdr.ipv4.fragment & MORE_FRAGMENTS_AND_OFFSET != 0))) {
            meta.reason = Reason.fragment;
        } else if (!meta.claims_shim) {
            if (!meta.source.routed) {
                meta.reason = Reason.no_origin;
            } else if (meta.source.asn == NO_AS) {
                meta.reason = Reason.shared_origin;
            } else if (!meta.source.upgraded) {
                meta.reason = Reason.legacy_source;
            } else if (meta.at_destination) {
                meta.reason = Reason.unstamped;
            } else if (destination_peers.apply().hit) {
                meta.reason = Reason.unstamped;
            } else {
                meta.reason = Reason.unstamped_to_legacy;
            }
        } else if (!meta.well_formed) {
            meta.reason = meta.at_destination ? Reason.bad_shim : Reason.transit_bad_shim;
        } else if (hdr.shim.index == FINISHED) {
            meta.reason = Reason.forged_mark;
        } else if (!meta.at_destination) {
            if (hdr.shim.demoted == 1) {
                meta.reason = Reason.demoted_upstream;
            } else if (!meta.source.upgraded) {
                meta.reason = Reason.transit_no_key;
            } else if (hdr.shim.index == hdr.shim.slot_count) {
                meta.reason = Reason.no_slot;
            }
        }
    }
}
