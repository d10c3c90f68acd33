// A tunnel from a peer or a provider may lead only to us or to a customer.

control TransitPolicy(inout metadata_t meta) {
    asn_t inner_origin = NO_AS;
    asn_t inner_first_hop = NO_AS;

    action set_inner_route(asn_t origin, asn_t first_hop) {
        inner_origin = origin;
        inner_first_hop = first_hop;
    }

    table inner_routes {
        key = {
            meta.v6: exact @name("v6");
            meta.inner.destination: lpm @name("prefix");
        }
        actions = { set_inner_route; @defaultonly NoAction; }
        const default_action = NoAction();
        size = ROUTES;
    }

    action forbid() {
        meta.tunnel_forbidden = true;
    }

    table customers {
        key = { inner_first_hop: exact @name("asn"); }
        actions = { NoAction; @defaultonly forbid; }
        const default_action = forbid();
        size = CUSTOMERS;
    }

    apply {
        inner_routes.apply();
        if (inner_origin != meta.router.asn) { customers.apply(); }
    }
}
