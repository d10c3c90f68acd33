// Gives a packet its port's role. The router's settings come in the same entry, which saves a lookup.

control Ports(inout metadata_t meta) {
    action set_port(bit<2> role, bit<2> strips, port_t output, port_t aside, bit<1> exempts_control, bit<1> gtsm,
                    bit<1> capture, bit<1> faces_customer, asn_t neighbor, asn_t asn, bit<8> shim_protocol,
                    bit<6> demoted_dscp, bit<1> demotes_fragments, asn_t assumed_source) {
        meta.port = {(Role)role, (Strips)strips, output, aside, exempts_control == 1, gtsm == 1, capture == 1,
                     faces_customer == 1};
        meta.router = {asn, shim_protocol, demoted_dscp, demotes_fragments == 1, assumed_source};
        meta.previous_as = neighbor;
    }

    action no_role() {
        meta.reason = Reason.no_role;
        meta.exit_by = Exit.dropped;
    }

    table ports {
        key = { meta.ingress_port: exact @name("port"); }
        actions = { set_port; @defaultonly no_role; }
        const default_action = no_role();
        size = PORTS;
    }

    apply {
        if (ports.apply().hit) {
            if (meta.port.role == Role.pass) { meta.exit_by = Exit.onward; }
        }
    }
}
