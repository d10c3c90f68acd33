// Admits each of a sender's positions once, if it is less than 2,048 behind the highest.

typedef bit<2048> positions_t;  // bit n stands for the position n below the highest

// bmv2 shifts by at most 255 at a time.
positions_t shifted(in positions_t positions, in bit<11> by) {
    bit<8> eighth = by[10:3];
    return positions << eighth << eighth << eighth << eighth << eighth << eighth << eighth << eighth << by[2:0];
}

// `name` stands for the secret and its senders: a window that was kept for another starts afresh.
control FpacWindow(inout metadata_t meta, in bit<32> at, in bit<64> name, in bit<64> position) {
    register<bit<128>, bit<32>>(FPAC_WINDOWS) heads;  // the name, and the highest position
    register<positions_t, bit<32>>(FPAC_WINDOWS) seen_positions;

    action mark() {
        bit<128> head;
        positions_t seen = 0;
        bit<64> highest = 0;
        heads.read(head, at);
        if (head[127:64] == name) {
            highest = head[63:0];
            seen_positions.read(seen, at);
        }
        if (position > highest) {
            seen = position - highest < 2048 ? shifted(seen, (bit<11>)(position - highest)) : 0;
            highest = position;
        }
        positions_t mine = shifted(1, (bit<11>)(highest - position));
        if (highest - position >= 2048 || seen & mine != 0) {
            meta.reason = Reason.fpac_replayed;
        } else {
            heads.write(at, name ++ highest);
            seen_positions.write(at, seen | mine);
        }
    }

    apply { mark(); }
}
