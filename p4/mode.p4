// Finds the mode and whether the lease has lapsed, like PassportState. Empty tables mean `enforce` for ever.

control FindMode(inout metadata_t meta) {
    // The controller cannot read the switch's clock, so a lease runs from the first packet that meets it.
    register<bit<128>, bit<1>>(1) lease_start;  // a renewal, and that packet's time

    action set_mode(bit<2> mode) {
        meta.mode = (Mode)mode;
    }

    table mode {
        key = { meta.router.asn: exact @name("asn"); }
        actions = { set_mode; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 2;
    }

    // `renewed_at` is by the controller's clock, and here only tells one renewal from the next.
    action set_lease(nanoseconds_t renewed_at, nanoseconds_t duration) {
        bit<128> cell;
        lease_start.read(cell, 0);
        nanoseconds_t start = cell[127:64] == renewed_at ? cell[63:0] : meta.time;
        lease_start.write(0, renewed_at ++ start);
        meta.lapsed = meta.time >= start + duration;
    }

    table lease {
        key = { meta.router.asn: exact @name("asn"); }
        actions = { set_lease; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 2;
    }

    apply {
        mode.apply();
        lease.apply();
    }
}
