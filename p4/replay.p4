// Replay suppression for authentic packets, like ReplayFilter. It is on while its table has an entry.

control Replay(in headers_t hdr, inout metadata_t meta) {
    ReplayWindow() window;
    ReplayFilter() filter;
    register<bit<129>, bit<1>>(1) clock;  // whether it runs, its first time, and the latest

    replay_settings_t settings = {0, 0, 0, 0, 0, 0, 0, 0, 0};
    bit<128> packet_digest = 0;
    nanoseconds_t now = 0;

    action set_replay(round_keys_t round_keys, bit<32> window_length, bit<128> per_pace, bit<128> per_rotation,
                      bit<32> sources, bit<32> filters, bit<32> blocks, bit<8> hashes, bit<32> fence,
                      nanoseconds_t fence_ends) {
        settings = {window_length, per_pace, per_rotation, sources, filters, blocks, hashes, fence, fence_ends};
        packet_digest = meta.source.asn ++ hdr.sequence.value ++ hdr.shim.nonce ++ meta.previous_as;
        aes_encrypt(packet_digest, round_keys);
    }

    table replay_settings {
        key = { hdr.shim.sequenced: exact @name("sequenced"); }
        actions = { set_replay; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 2;
    }

    action read_clock() {
        bit<129> cell;
        clock.read(cell, 0);
        nanoseconds_t first = cell == 0 ? meta.time : cell[127:64];
        nanoseconds_t latest = cell[63:0] > meta.time ? cell[63:0] : meta.time;
        clock.write(0, 1w1 ++ first ++ latest);
        now = latest - first;
    }

    apply {
        if (replay_settings.apply().hit) {
            read_clock();
            window.apply(hdr, meta, settings, now);
            if (meta.reason == Reason.none) { filter.apply(hdr, meta, settings, now, packet_digest); }
        }
    }
}
