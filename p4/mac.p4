// Checks the MAC that is ours to check: AES-128-CMAC (RFC 4493) over the input of docs/wire-format.md.

control CheckMac(inout headers_t hdr, inout metadata_t meta) {
    bit<64> field = 0;      // the MAC in the packet, at the top
    bit<64> compared = 0;   // its bits but the parity
    bit<640> message = 0;   // the first block highest
    bit<8> blocks = 0;
    bit<128> tag = 0;

    action set_member(asn_t asn) {
        meta.previous_as = asn;
    }

    table exchange_members {
        key = {
            meta.ingress_port: exact @name("port");
            hdr.ethernet.source: exact @name("ethernet");
        }
        actions = { set_member; @defaultonly NoAction; }
        const default_action = NoAction();
        size = EXCHANGE_MEMBERS;
    }

    action find_field() {
        compared = 0x7FFFFFFFFFFFFFFF;
        if (meta.at_destination) {
            field = hdr.destination_mac.value;
            meta.previous_as = NO_AS;
        } else if (hdr.only_slot.isValid()) {
            field = hdr.only_slot.value;
        } else {
            field = hdr.slot.value ++ 32w0;
            compared = 0x7FFFFFFF00000000;
        }
        meta.verifier_parity = field[63:63];
    }

    action write_message() {
        bit<8> flags = SHIM_VERSION ++ 1w0 ++ hdr.shim.parity ++ hdr.shim.sequenced ++ hdr.shim.tunnel
            ++ hdr.shim.full_payload ++ hdr.shim.may_fragment;
        bit<8> role = 2w1 ++ (bit<1>)meta.v6 ++ 3w0 ++ (bit<1>)meta.at_destination ++ meta.verifier_parity;
        bit<32> sequence = hdr.sequence.isValid() ? hdr.sequence.value : 0;
        bit<128> opening = flags ++ hdr.shim.slot_count ++ meta.payload_protocol ++ role ++ hdr.shim.nonce
            ++ sequence ++ meta.previous_as;

        // The packet as it was before stamping, and what a tunnel adds to the input.
        bit<32> length = meta.outer.length - meta.shim_length;
        bit<32> header_length = meta.outer.header_length;
        bit<64> inner_ipv4 = 0;
        if (hdr.shim.tunnel == 1) {
            length = meta.inner.length;
            header_length = meta.inner.header_length;
            inner_ipv4 = hdr.inner_ipv4.destination ++ hdr.inner_ipv4.id ++ hdr.inner_ipv4.fragment;
        }

        if (meta.v6) {
            bit<48> fragment = hdr.fragment.isValid() ? hdr.fragment.place_and_id : 0;
            message = opening ++ meta.outer.source ++ meta.outer.destination ++ meta.payload_start
                ++ (bit<16>)(length - 40) ++ fragment ++ meta.inner.destination;
            blocks = 4 + (bit<8>)hdr.shim.tunnel;
        } else {
            message = opening ++ hdr.ipv4.source ++ hdr.ipv4.destination ++ (bit<16>)length ++ hdr.ipv4.id
                ++ hdr.ipv4.fragment ++ (bit<8>)header_length ++ 8w0 ++ meta.payload_start ++ inner_ipv4 ++ 256w0;
            blocks = 3;
        }
    }

    // The input is always whole blocks, so only CMAC's first subkey is needed. `key_name` tells keys apart.
    action compute_tag(round_keys_t round_keys, bit<128> subkey, bit<64> key_name) {
        meta.key_name = key_name;
        for (bit<8> left = blocks; left > 0; left = left - 1) {
            tag = tag ^ message[639:512];
            if (left == 1) { tag = tag ^ subkey; }
            aes_encrypt(tag, round_keys);
            message = message << 128;
        }
    }

    table keys {
        key = {
            meta.source.asn: exact @name("asn");
            hdr.shim.parity: exact @name("source_parity");
            meta.verifier_parity: exact @name("verifier_parity");
        }
        actions = { compute_tag; @defaultonly NoAction; }
        const default_action = NoAction();
        size = 4 * PEERS;
    }

    apply {
        if (meta.at_destination && hdr.shim.full_payload == 1) {
            meta.reason = Reason.full_payload;
        } else if (meta.long_chain) {
            meta.reason = Reason.long_chain;
        } else {
            exchange_members.apply();
            find_field();
            write_message();
            // Parities that name no key are a wrong MAC. As "no key" they would be a way past the drop.
            if (keys.apply().hit) { meta.authentic = (tag[127:64] ^ field) & compared == 0; }
            if (!meta.authentic) {
                meta.reason = meta.at_destination ? Reason.bad_destination_mac : Reason.bad_transit_mac;
            }
        }
    }
}
