// The windows of docs/replay.md: one for each source AS, stamper and pair of parities, in a hash table.

// P4 has no division. With 2^127 / d rounded up, this is time / d exactly, for any d under 2^63.
bit<64> divide(in nanoseconds_t time, in bit<128> per_divisor) {
    return ((bit<192>)time * (bit<192>)per_divisor)[190:127];
}

// Serial number arithmetic, RFC 1982.
bool ahead(in bit<32> a, in bit<32> b) {
    return a - b - 1 < 0x7FFFFFFF;
}

control ReplayWindow(in headers_t hdr, inout metadata_t meta, in replay_settings_t settings, in nanoseconds_t now) {
    register<bit<40>, bit<32>>(WINDOW_CELLS) streams;   // zero while the cell is free
    register<bit<192>, bit<32>>(WINDOW_CELLS) windows;  // the key's name, `since`, `base` and `lowest`
    register<bit<32>, bit<1>>(1) windows_in_use;

    bit<40> stream = meta.source.asn ++ hdr.shim.nonce[31:26] ++ hdr.shim.parity ++ meta.verifier_parity;
    bit<32> sequence = hdr.sequence.value;
    bit<32> at = 0;
    bit<40> holder = 0;
    bit<32> in_use = 0;

    bit<64> key_name = 0;
    nanoseconds_t since = 0;
    bit<32> base = 0;
    bit<32> lowest = 0;  // the least number that is still accepted

    // Half of the cells stay free, so the search ends.
    action find() {
        at = ((bit<64>)stream * 0x9E3779B97F4A7C15)[63:32] & (WINDOW_CELLS - 1);
        streams.read(holder, at);
        for (; holder != 0 && holder != stream; streams.read(holder, at)) {
            at = (at + 1) & (WINDOW_CELLS - 1);
        }
        bit<192> window;
        windows.read(window, at);
        key_name = window[191:128];
        since = window[127:64];
        base = window[63:32];
        lowest = window[31:0];
        windows_in_use.read(in_use, 0);
    }

    // A switch that restarts has lost its windows. The fence keeps out what was sent before then.
    action open() {
        bool fenced = meta.time < settings.fence_ends;
        if (fenced && !ahead(sequence, settings.fence)) {
            meta.reason = Reason.replay_stale;
        } else if (holder == 0 && in_use >= settings.sources) {
            meta.reason = Reason.replay_table_full;
        } else {
            if (holder == 0) { windows_in_use.write(0, in_use + 1); }
            streams.write(at, stream);
            since = now;
            base = sequence;
            lowest = sequence - settings.window;
            if (fenced && !ahead(lowest, settings.fence)) { lowest = settings.fence + 1; }
        }
    }

    action slide() {
        bit<32> current = base + (bit<32>)divide(now - since, settings.per_pace);
        if (ahead(sequence, current)) {
            current = sequence;
            base = sequence;
            since = now;
        }
        if (!ahead(lowest, current - settings.window)) { lowest = current - settings.window; }
        if (sequence - lowest >= 0x80000000) { meta.reason = Reason.replay_stale; }
        windows.write(at, meta.key_name ++ since ++ base ++ lowest);
    }

    apply {
        find();
        if (holder == 0 || key_name != meta.key_name) { open(); }
        if (meta.reason == Reason.none) { slide(); }
    }
}
