// The layouts on the wire. docs/wire-format.md specifies the shim.

typedef bit<9> port_t;
typedef bit<32> asn_t;
typedef bit<64> nanoseconds_t;

const bit<16> ETHER_IPV4 = 0x0800;
const bit<16> ETHER_IPV6 = 0x86DD;
const bit<16> ETHER_VLAN = 0x8100;
const bit<16> ETHER_OUTER_VLAN = 0x88A8;

const bit<8> PROTOCOL_HOP_BY_HOP = 0;
const bit<8> PROTOCOL_IPV4 = 4;
const bit<8> PROTOCOL_IPV6 = 41;
const bit<8> PROTOCOL_ROUTING = 43;
const bit<8> PROTOCOL_FRAGMENT = 44;
const bit<8> PROTOCOL_NONE = 59;
const bit<8> PROTOCOL_DESTINATION_OPTIONS = 60;

const bit<2> SHIM_VERSION = 1;
const bit<8> MAX_SLOTS = 32;
const bit<8> FINISHED = 255;  // as the index

// Before each frame that P4Runtime sends in: where and when the frame is taken to have arrived.
const bit<32> TRIAL_BYTES = 10;
header trial_h {
    bit<16> port;
    nanoseconds_t time;
}

// Before such a frame on its way back, whatever its verdict.
header report_h {
    bit<8> exit_by;
    bit<8> entry_reason;
    bit<8> reason;
    bit<8> strip_reason;
}

header ethernet_h {
    bit<48> destination;
    bit<48> source;
}

header ether_type_h {
    bit<16> value;
}

header word_h {
    bit<32> value;
}

header long_word_h {
    bit<64> value;
}

header ipv4_h {
    bit<4> version;
    bit<4> header_words;
    bit<6> dscp;
    bit<2> ecn;
    bit<16> length;
    bit<16> id;
    bit<16> fragment;  // flags and offset
    bit<8> ttl;
    bit<8> protocol;
    bit<16> checksum;
    bit<32> source;
    bit<32> destination;
}

header ipv6_h {
    bit<4> version;
    bit<6> dscp;
    bit<2> ecn;
    bit<20> flow_label;
    bit<16> payload_length;
    bit<8> next_header;
    bit<8> ttl;
    bit<128> source;
    bit<128> destination;
}

header hop_by_hop_h {
    bit<8> next_header;
    bit<8> length;
    bit<16> first_options;
}

// An extension header, or the rest of one, that is carried along unread.
header extension_h {
    varbit<16384> bytes;
}

header fragment_h {
    bit<8> next_header;
    bit<8> reserved;
    bit<48> place_and_id;
}

header shim_h {
    bit<2> version;
    bit<1> demoted;
    bit<1> parity;
    bit<1> sequenced;
    bit<1> tunnel;
    bit<1> full_payload;
    bit<1> may_fragment;
    bit<8> slot_count;
    bit<8> index;
    bit<8> next_protocol;
    bit<32> nonce;
}

header slots_h {
    varbit<1024> bytes;
}

struct headers_t {
    trial_h trial;
    report_h report;

    ethernet_h ethernet;
    word_h[VLAN_TAGS] tags;
    ether_type_h ether_type;

    ipv4_h ipv4;
    ipv6_h ipv6;
    hop_by_hop_h hop_by_hop;
    word_h[OPTION_WORDS] options;
    extension_h more_options;

    shim_h shim;
    word_h sequence;
    long_word_h destination_mac;
    long_word_h only_slot;
    slots_h earlier_slots;
    word_h slot;  // the one at the index
    slots_h later_slots;

    ipv4_h inner_ipv4;
    ipv6_h inner_ipv6;
    hop_by_hop_h inner_hop_by_hop;
    word_h[OPTION_WORDS] inner_options;
    extension_h inner_more_options;

    // Of the inner packet if there is one. An outer packet has either these or a shim.
    extension_h[EXTENSION_HEADERS] extensions;
    fragment_h fragment;
}
