// The parser. The shim's protocol number is a setting, which no parser can see, so whatever has the shape of a
// shim is parsed as one. The controls decide whether the packet claims it; if not, it leaves as it came.

// A payload shorter than a MAC covers is filled with zeros, never with link padding.
#define SHORT_PAYLOAD(bytes) \
    state payload_of_##bytes { \
        meta.payload_start = (bit<64>)packet.lookahead<bit<(8 * bytes)>>() << (64 - 8 * bytes); \
        transition accept; \
    }

parser ParseFrame(packet_in packet, out headers_t hdr, inout metadata_t meta,
                  inout standard_metadata_t standard) {
    ParseIp() outer;
    ParseIp() inner;

    bit<32> left = standard.packet_length;  // of the frame, and after the outer header, of the IP packet
    bit<8> passed = 0;                      // tags, and later extension headers
    bit<8> next_header = PROTOCOL_NONE;     // in the search for a Fragment header
    bit<32> size = 0;

    state start {
        meta.outer.soundness = Reason.not_ip;
        meta.ingress_port = standard.ingress_port;
        meta.time = (nanoseconds_t)standard.ingress_global_timestamp * 1000;
        transition select(standard.ingress_port) {
            CPU_PORT: trial;
            default: frame;
        }
    }

    state trial {
        packet.extract(hdr.trial);
        meta.ingress_port = (port_t)hdr.trial.port;
        meta.time = hdr.trial.time;
        left = left - TRIAL_BYTES;
        transition frame;
    }

    state frame {
        transition select(left >= 14) {
            true: ethernet;
            false: accept;
        }
    }

    state ethernet {
        packet.extract(hdr.ethernet);
        left = left - 14;
        transition ether_type;
    }

    state ether_type {
        transition select(packet.lookahead<bit<16>>()) {
            ETHER_IPV4: outer_packet;
            ETHER_IPV6: outer_packet;
            ETHER_VLAN: tag;
            ETHER_OUTER_VLAN: tag;
            default: accept;
        }
    }

    state tag {
        transition select(left >= 4, passed) {
            (false, _): accept;
            (_, VLAN_TAGS): too_many_tags;
            default: read_tag;
        }
    }

    state read_tag {
        packet.extract(hdr.tags.next);
        left = left - 4;
        passed = passed + 1;
        transition ether_type;
    }

    state too_many_tags {
        meta.outer.soundness = Reason.too_many_tags;
        transition accept;
    }

    state outer_packet {
        packet.extract(hdr.ether_type);
        meta.v6 = hdr.ether_type.value == ETHER_IPV6;
        outer.apply(packet, meta.v6, left, hdr.ipv4, hdr.ipv6, hdr.hop_by_hop, hdr.options, hdr.more_options,
                    meta.outer);
        left = meta.outer.length - meta.outer.header_length;
        passed = 0;
        next_header = meta.outer.protocol;
        transition select(meta.outer.soundness == Reason.sound, meta.v6, next_header, left >= 16) {
            (false, _, _, _): accept;
            (_, true, PROTOCOL_FRAGMENT, _): chain;
            (_, true, PROTOCOL_ROUTING, _): chain;
            (_, true, PROTOCOL_DESTINATION_OPTIONS, _): chain;
            (_, _, _, true): shim;
            default: accept;
        }
    }

    state shim {
        packet.extract(hdr.shim);
        // A lone slot is as long as two others.
        size = 16 + (((bit<32>)hdr.shim.sequenced + (bit<32>)hdr.shim.slot_count
                      + (bit<32>)(bit<1>)(hdr.shim.slot_count == 1)) << 2);
        transition select(hdr.shim.version == SHIM_VERSION && hdr.shim.slot_count <= MAX_SLOTS && size <= left
                              && (hdr.shim.index <= hdr.shim.slot_count || hdr.shim.index == FINISHED),
                          hdr.shim.sequenced) {
            (false, _): accept;
            (true, 1): sequence;
            default: destination_mac;
        }
    }

    state sequence {
        packet.extract(hdr.sequence);
        transition destination_mac;
    }

    state destination_mac {
        packet.extract(hdr.destination_mac);
        meta.shim_length = size;
        left = left - size;
        transition select(hdr.shim.slot_count, hdr.shim.index < hdr.shim.slot_count) {
            (1, _): only_slot;
            (_, true): slot_at_index;
            default: used_slots;
        }
    }

    state only_slot {
        packet.extract(hdr.only_slot);
        transition behind_shim;
    }

    state slot_at_index {
        packet.extract(hdr.earlier_slots, (bit<32>)hdr.shim.index << 5);
        packet.extract(hdr.slot);
        packet.extract(hdr.later_slots, (bit<32>)(hdr.shim.slot_count - hdr.shim.index - 1) << 5);
        transition behind_shim;
    }

    state used_slots {
        packet.extract(hdr.earlier_slots, (bit<32>)hdr.shim.slot_count << 5);
        transition behind_shim;
    }

    state behind_shim {
        meta.payload_protocol = hdr.shim.next_protocol;
        next_header = PROTOCOL_NONE;
        transition select(hdr.shim.tunnel) {
            0: payload;
            1: inner_packet;
        }
    }

    state inner_packet {
        inner.apply(packet, meta.v6, left, hdr.inner_ipv4, hdr.inner_ipv6, hdr.inner_hop_by_hop,
                    hdr.inner_options, hdr.inner_more_options, meta.inner);
        left = meta.inner.length - meta.inner.header_length;
        meta.payload_protocol = meta.inner.protocol;
        next_header = meta.inner.protocol;
        transition select(meta.inner.soundness == Reason.sound) {
            true: payload;
            false: accept;
        }
    }

    state payload {
        transition select(left) {
            0: accept;
            1: payload_of_1;
            2: payload_of_2;
            3: payload_of_3;
            4: payload_of_4;
            5: payload_of_5;
            6: payload_of_6;
            7: payload_of_7;
            default: long_payload;
        }
    }

    SHORT_PAYLOAD(1)
    SHORT_PAYLOAD(2)
    SHORT_PAYLOAD(3)
    SHORT_PAYLOAD(4)
    SHORT_PAYLOAD(5)
    SHORT_PAYLOAD(6)
    SHORT_PAYLOAD(7)

    state long_payload {
        meta.payload_start = packet.lookahead<bit<64>>();
        transition chain;
    }

    state chain {
        transition select(meta.v6 && left >= 8, next_header) {
            (true, PROTOCOL_FRAGMENT): fragment;
            (true, PROTOCOL_ROUTING): extension;
            (true, PROTOCOL_DESTINATION_OPTIONS): extension;
            default: accept;
        }
    }

    state extension {
        bit<16> opening = packet.lookahead<bit<16>>();
        next_header = opening[15:8];
        size = 8 + ((bit<32>)opening[7:0] << 3);
        transition select(size + 8 <= left, passed) {
            (false, _): accept;
            (_, EXTENSION_HEADERS): long_chain;
            default: read_extension;
        }
    }

    state read_extension {
        packet.extract(hdr.extensions.next, size << 3);
        left = left - size;
        passed = passed + 1;
        transition chain;
    }

    state long_chain {
        meta.long_chain = true;
        transition accept;
    }

    // A fragment's payload starts behind this header.
    state fragment {
        packet.extract(hdr.fragment);
        meta.payload_protocol = hdr.fragment.next_header;
        meta.payload_start = 0;
        left = left - 8;
        next_header = PROTOCOL_NONE;
        transition payload;
    }
}
