// One IP header with its options, where `size` bytes are present. It checks every length before it reads, so
// it never rejects: a flaw is left in `ip.soundness`. The checksum and the addresses are Soundness's to check.

parser ParseIp(packet_in packet, in bool v6, in bit<32> size, out ipv4_h ipv4, out ipv6_h ipv6,
               out hop_by_hop_h hop_by_hop, out word_h[OPTION_WORDS] options, out extension_h more_options,
               inout ip_t ip) {
    bit<32> unread = 0;  // bytes of options

    state start {
        transition select(v6, size >= 20, size >= 40) {
            (false, true, _): read_ipv4;
            (true, _, true): read_ipv6;
            default: truncated;
        }
    }

    state read_ipv4 {
        packet.extract(ipv4);
        ip.source = ipv4.source ++ 96w0;
        ip.destination = ipv4.destination ++ 96w0;
        ip.length = (bit<32>)ipv4.length;
        ip.header_length = (bit<32>)ipv4.header_words << 2;
        ip.protocol = ipv4.protocol;
        unread = ip.header_length - 20;
        transition select(ipv4.version != 4 || ipv4.header_words < 5 || ip.length < ip.header_length,
                          size < ip.length) {
            (true, _): bad_header;
            (_, true): truncated;
            default: next_word;
        }
    }

    state read_ipv6 {
        packet.extract(ipv6);
        ip.source = ipv6.source;
        ip.destination = ipv6.destination;
        ip.length = (bit<32>)ipv6.payload_length + 40;
        ip.header_length = 40;
        ip.protocol = ipv6.next_header;
        transition select(ipv6.version != 6 || (ipv6.payload_length == 0 && ipv6.next_header != PROTOCOL_NONE),
                          size < ip.length, ipv6.next_header, ipv6.payload_length >= 8) {
            (true, _, _, _): bad_header;
            (_, true, _, _): truncated;
            (_, _, PROTOCOL_HOP_BY_HOP, false): bad_header;
            (_, _, PROTOCOL_HOP_BY_HOP, true): read_hop_by_hop;
            default: sound;
        }
    }

    state read_hop_by_hop {
        packet.extract(hop_by_hop);
        ip.header_length = 48 + ((bit<32>)hop_by_hop.length << 3);
        ip.protocol = hop_by_hop.next_header;
        ip.options = (options_t)hop_by_hop.first_options;
        ip.option_bytes = 2;
        unread = ip.header_length - 44;
        transition select(ip.length < ip.header_length) {
            true: bad_header;
            false: next_word;
        }
    }

    state next_word {
        transition select(unread, ip.option_bytes) {
            (0, _): sound;
            (_, 2 + 4 * OPTION_WORDS): carry_the_rest;
            default: read_word;
        }
    }

    state read_word {
        packet.extract(options.next);
        ip.options = ip.options << 32 | (options_t)options.last.value;
        ip.option_bytes = ip.option_bytes + 4;
        ip.options_sum = ip.options_sum + (options.last.value >> 16) + (options.last.value & 0xFFFF);
        unread = unread - 4;
        transition next_word;
    }

    state carry_the_rest {
        packet.extract(more_options, unread << 3);
        transition sound;
    }

    state sound {
        ip.soundness = Reason.sound;
        transition accept;
    }

    state truncated {
        ip.soundness = Reason.truncated;
        transition accept;
    }

    state bad_header {
        ip.soundness = Reason.bad_header;
        transition accept;
    }
}
