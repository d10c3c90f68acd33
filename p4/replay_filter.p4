// The blocked Bloom filters of docs/replay.md. They pick the same block and bits as core/replay/filters.cc, so
// under one secret even their false positives agree.

bit<64> little_endian(in bit<64> x) {
    return x[7:0] ++ x[15:8] ++ x[23:16] ++ x[31:24] ++ x[39:32] ++ x[47:40] ++ x[55:48] ++ x[63:56];
}

control ReplayFilter(in headers_t hdr, inout metadata_t meta, in replay_settings_t settings, in nanoseconds_t now,
                     in bit<128> packet_digest) {
    // A block counts as empty from the turn with which it is tagged, so none is ever cleared in bulk.
    register<bit<576>, bit<32>>(FILTER_BLOCKS) blocks;

    bit<512> mask = 0;           // the bits that this packet sets
    bit<512> original_mask = 0;  // those that it would set were it not demoted

    action choose_bits(in bit<64> variant) {
        bit<64> step = little_endian(packet_digest[127:64]);
        bit<64> stream = little_endian(packet_digest[63:0]) + variant * 0x9E3779B97F4A7C15;
        bit<64> positions = 0;
        bit<8> unused = 0;
        mask = 0;
        for (bit<8> left = settings.hashes; left > 0; left = left - 1) {
            if (unused == 0) {
                stream = (stream ^ stream >> 32) * 0xD6E8FEB86659FD93;
                stream = (stream ^ stream >> 32) + step;
                positions = stream;
                unused = 7;
            }
            // bmv2 shifts by at most 255 at a time.
            bit<8> half = positions[8:1];
            mask = mask | (512w1 << half << half << positions[0:0]);
            positions = positions >> 9;
            unused = unused - 1;
        }
    }

    action test_and_set() {
        bit<64> turn = divide(now, settings.per_rotation);
        bit<64> expiry = turn + (bit<64>)settings.filters;
        bit<32> first = ((bit<64>)packet_digest[127:96] * (bit<64>)settings.blocks)[63:32] * settings.filters;

        // This turn's block if it has one, and else any that has expired.
        bit<32> writable = first;
        bit<512> held = 0;
        for (bit<32> at = first; at < first + settings.filters; at = at + 1) {
            bit<576> cell;
            blocks.read(cell, at);
            bit<512> bits = cell[511:0];
            if (cell[575:512] > turn) {
                if (bits & mask == mask || bits & original_mask == original_mask) {
                    meta.reason = Reason.replay_duplicate;
                }
                if (cell[575:512] == expiry) {
                    writable = at;
                    held = bits;
                }
            } else if (held == 0) {
                writable = at;
            }
        }
        if (meta.reason == Reason.none) { blocks.write(writable, expiry ++ (held | mask)); }
    }

    apply {
        choose_bits(0);
        original_mask = mask;
        if (hdr.shim.demoted == 1) { choose_bits(1); }
        test_and_set();
    }
}
