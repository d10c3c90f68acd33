// Why a packet got its verdict, with the names of core/reason.hh. A reason's top three bits are its verdict.
// The Python package reads the names from this file.

enum bit<3> Verdict {
    passed = 1,
    skipped = 2,
    legacy = 3,
    demoted = 4,
    verified = 5,
    dropped = 6
}

enum bit<8> Reason {
    none = 0x00,

    sound = 0x20,
    checksum_mended = 0x21,
    data = 0x22,
    control_ = 0x23,
    untouched = 0x24,
    stripped = 0x25,
    decapsulated = 0x26,

    not_ip = 0x40,
    unroutable = 0x41,
    cut_short = 0x42,
    unverifiable = 0x43,

    link_source = 0x60,
    customer_source = 0x61,
    shared_origin = 0x62,
    no_origin = 0x63,
    legacy_source = 0x64,
    no_key = 0x65,
    unreserved = 0x66,
    fpac_open = 0x67,

    fragment = 0x80,
    unstamped_to_legacy = 0x81,
    unconfirmed = 0x82,
    transit_bad_shim = 0x83,
    demoted_upstream = 0x84,
    transit_no_key = 0x85,
    no_slot = 0x86,
    bad_transit_mac = 0x87,
    demoted_delivered = 0x88,
    replay_table_full = 0x89,

    transit_ok = 0xA0,
    destination_ok = 0xA1,
    fpac_ok = 0xA2,

    truncated = 0xC0,
    bad_header = 0xC1,
    bad_checksum = 0xC2,
    too_many_tags = 0xDD,
    own_source = 0xC3,
    host_shim = 0xC4,
    unstamped = 0xC5,
    forged_mark = 0xC6,
    bad_shim = 0xC7,
    bad_destination_mac = 0xC8,
    tunnel_policy = 0xC9,
    replay_stale = 0xCA,
    replay_duplicate = 0xCB,
    fpac_forged = 0xCC,  // Fpac counts on the order of these three
    fpac_replayed = 0xCD,
    fpac_over_rate = 0xCE,

    // The pipeline's own: what it cannot judge, it drops.
    no_role = 0xDC,
    long_chain = 0xDE,
    full_payload = 0xDF
}

Verdict verdict_of(in Reason reason) {
    return (Verdict)((bit<8>)reason)[7:5];
}
