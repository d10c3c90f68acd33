// Finds the AS of each address. A table is applied once for each packet, so each lookup has its own copy of the
// routes; TransitPolicy has the third.

control Origins(inout metadata_t meta) {
    // NO_AS for a shared prefix, and for a path that ends in an AS_SET.
    action set_source(asn_t origin) {
        meta.source.routed = true;
        meta.source.asn = origin;
    }

    action set_destination(asn_t origin) {
        meta.destination_as = origin;
    }

    table source_routes {
        key = {
            meta.v6: exact @name("v6");
            meta.outer.source: lpm @name("prefix");
        }
        actions = { set_source; @defaultonly NoAction; }
        const default_action = NoAction();
        size = ROUTES;
    }

    table destination_routes {
        key = {
            meta.v6: exact @name("v6");
            meta.outer.destination: lpm @name("prefix");
        }
        actions = { set_destination; @defaultonly NoAction; }
        const default_action = NoAction();
        size = ROUTES;
    }

    apply {
        if (meta.outer.soundness != Reason.sound) { return; }
        if (meta.router.assumed_source == NO_AS) {
            source_routes.apply();
        } else {
            meta.source.routed = true;
            meta.source.asn = meta.router.assumed_source;
        }
        destination_routes.apply();
        meta.at_destination = meta.destination_as == meta.router.asn;
    }
}
