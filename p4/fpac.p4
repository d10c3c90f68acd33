// Admits packets to their reservations, like FpacClassify, for unattached codes in the AES profile.

control Fpac(in headers_t hdr, inout metadata_t meta) {
    FpacWindow() window;
    FpacPolicer() policer;
    // For each reservation's place: admitted, forged, replayed and over its rate.
    counter<bit<32>>(4 * FPAC_WINDOWS, CounterType.packets) usage;

    code_t code = {0, 0, 0, 0, 0, 0};
    address_t host_destination = meta.outer.destination;
    bit<32> host_length = meta.outer.length;
    bucket_t bucket = {0, 0, 0, 0};
    bit<32> window_at = 0;
    bit<64> window_name = 0;
    bit<64> position = 0;

    action read_outer_code() {
        find_code(meta.v6, meta.outer.options, meta.outer.option_bytes, code);
        host_length = host_length - (bit<32>)code.overhead;
        if (meta.well_formed) { host_length = host_length - meta.shim_length; }
    }

    action look_into_tunnel() {
        code_t inner_code;
        find_code(meta.v6, meta.inner.options, meta.inner.option_bytes, inner_code);
        host_destination = meta.inner.destination;
        host_length = meta.inner.length - (bit<32>)inner_code.overhead;
    }

    action check_code(round_keys_t block_keys, round_keys_t value_keys, bit<64> initial_number, bit<8> position_bits,
                      bit<32> senders, bit<32> first_window, bit<64> secret_name, bit<32> place, bit<64> name,
                      bit<64> rate, bit<32> burst) {
        bit<128> opened = code.block;
        bit<128> value = code.nonce ++ 96w0;
        aes_encrypt(opened, block_keys);
        aes_encrypt(value, value_keys);

        bit<64> number = opened[63:0] ^ opened[63:0] << 8;  // undoes the chaining
        bit<32> tag = (bit<32>)(number >> position_bits);
        position = (number - initial_number) & ((64w1 << position_bits) - 1);
        window_at = first_window + tag;
        window_name = secret_name;
        bucket = {place, name, rate, burst};
        bool authentic = code.size == AES_CODE_BYTES && opened[127:64] == value[127:64] && tag < senders;
        meta.reason = authentic ? Reason.fpac_ok : Reason.fpac_forged;
    }

    // An entry for each secret. Priorities follow the order of the reservations.
    table coded_reservations {
        key = {
            code.number: exact @name("number");
            code.epoch: exact @name("epoch");
            meta.v6: exact @name("v6");
            meta.outer.source: ternary @name("source");
            host_destination: ternary @name("destination");
        }
        actions = { check_code; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 2 * RESERVATIONS;
    }

    action admit_by_address(bit<32> place, bit<64> name, bit<64> rate, bit<32> burst) {
        bucket = {place, name, rate, burst};
        meta.reason = Reason.fpac_open;
    }

    table open_reservations {
        key = {
            meta.v6: exact @name("v6");
            meta.outer.source: ternary @name("source");
            host_destination: ternary @name("destination");
        }
        actions = { admit_by_address; @defaultonly NoAction; }
        const default_action = NoAction();
        size = RESERVATIONS;
    }

    apply {
        bool tunnelled = meta.well_formed && hdr.shim.tunnel == 1;
        meta.reason = Reason.unreserved;
        if (meta.outer.soundness == Reason.sound) {
            if (hdr.more_options.isValid() || (tunnelled && hdr.inner_more_options.isValid())) {
                meta.reason = Reason.long_chain;
            } else {
                read_outer_code();
                if (tunnelled) { look_into_tunnel(); }
                if (code.size != 0) { coded_reservations.apply(); }
                if (meta.reason == Reason.unreserved) { open_reservations.apply(); }
            }
        }
        // Nothing changes before the code has proved authentic, and only a new packet spends tokens.
        if (meta.reason == Reason.fpac_ok) { window.apply(meta, window_at, window_name, position); }
        if (meta.reason == Reason.fpac_ok || meta.reason == Reason.fpac_open) {
            policer.apply(meta, bucket, host_length);
        }

        if (meta.reason == Reason.unreserved) {
            meta.exit_by = Exit.onward;
        } else if (meta.reason == Reason.long_chain) {
            meta.exit_by = Exit.dropped;
        } else if (verdict_of(meta.reason) == Verdict.dropped) {
            usage.count(4 * bucket.at + 1 + (bit<32>)((bit<8>)meta.reason - (bit<8>)Reason.fpac_forged));
            meta.exit_by = Exit.dropped;
        } else {
            usage.count(4 * bucket.at);
            meta.exit_by = Exit.aside;
        }
    }
}
