// Lets the link's own traffic past the spoofing rules, like LinkControl(in).

control LinkControl(inout headers_t hdr, inout metadata_t meta) {
    // Each of our addresses on a link, with its subnet.
    table link_addresses {
        key = {
            meta.ingress_port: exact @name("port");
            meta.v6: exact @name("v6");
            meta.outer.destination: exact @name("address");
            meta.outer.source: lpm @name("prefix");
        }
        actions = { NoAction; }
        const default_action = NoAction();
        size = PORT_PREFIXES;
    }

    apply {
        bool exempt = meta.outer.soundness == Reason.not_ip;
        if (meta.outer.soundness == Reason.sound || meta.outer.soundness == Reason.unroutable) {
            address_t to = meta.outer.destination;
            bit<8> ttl;
            if (meta.v6) {
                exempt = to[127:112] == 0xFF02 || to[127:118] == 0x3FA;  // ff02::/16, fe80::/10
                ttl = hdr.ipv6.ttl;
                exempt = exempt || (meta.outer.source[127:118] == 0x3FA && ttl == 255);  // neighbour checks
            } else {
                exempt = to[127:104] == 0xE00000 || to[127:96] == 0xFFFFFFFF;  // 224.0.0.0/24, broadcast
                ttl = hdr.ipv4.ttl;
            }
            if (link_addresses.apply().hit) {
                exempt = exempt || (meta.outer.source != to && (ttl == 255 || !meta.port.gtsm));
            }
        }
        if (exempt) {
            meta.entry_reason = Reason.control_;
            meta.exit_by = Exit.onward;
        } else {
            meta.entry_reason = Reason.data;
        }
    }
}
