// What the parser and the controls tell each other. All of it is zero when a packet arrives.

const asn_t NO_AS = 0;

// An IPv4 address fills the top 32 bits, so one table serves both families.
typedef bit<128> address_t;
typedef bit<512> options_t;
// AES-128's eleven round keys, the first one lowest.
typedef bit<1408> round_keys_t;

enum bit<2> Role { pass = 0, verify = 1, strip = 2, fpac = 3 }
enum bit<2> Strips { nothing = 0, local = 1, all = 2 }
enum bit<2> Mode { enforce = 0, demote = 1, monitor = 2 }
// The outputs of the Click element that a role mirrors.
enum bit<8> Exit { undecided = 0, onward = 1, aside = 2, dropped = 3 }

// An IP packet of either family.
struct ip_t {
    Reason soundness;
    address_t source;
    address_t destination;
    bit<32> length;
    bit<32> header_length;  // with IPv4 options, or a hop-by-hop header
    bit<8> protocol;        // of what follows those
    options_t options;      // in the low `option_bytes`
    bit<8> option_bytes;
    bit<32> options_sum;    // for the IPv4 checksum
}

struct port_settings_t {
    Role role;
    Strips strips;
    port_t output;
    port_t aside;
    bool exempts_control;
    bool gtsm;
    bool capture;
    bool faces_customer;
}

struct router_settings_t {
    asn_t asn;
    bit<8> shim_protocol;
    bit<6> demoted_dscp;
    bool demotes_fragments;
    asn_t assumed_source;
}

struct source_t {
    bool routed;
    asn_t asn;  // the sole origin
    bool upgraded;
    bool confirmed;
    bit<32> generation;
}

struct replay_settings_t {
    bit<32> window;
    bit<128> per_pace;  // 2^127 / (T + delta), rounded up
    bit<128> per_rotation;
    bit<32> sources;
    bit<32> filters;
    bit<32> blocks;
    bit<8> hashes;
    bit<32> fence;
    nanoseconds_t fence_ends;
}

struct metadata_t {
    port_t ingress_port;
    nanoseconds_t time;
    port_settings_t port;
    router_settings_t router;
    Mode mode;
    bool lapsed;  // the lease

    bool v6;
    ip_t outer;
    ip_t inner;
    bit<32> shim_length;
    bit<64> payload_start;  // the bytes that a MAC covers
    bit<8> payload_protocol;
    bool long_chain;        // the search for a Fragment header was given up

    bool claims_shim;
    bool well_formed;
    source_t source;
    asn_t destination_as;
    asn_t previous_as;
    bool at_destination;

    bit<1> verifier_parity;
    bit<64> key_name;
    bool authentic;
    bool tunnel_forbidden;

    // A packet is counted once by each step that it meets.
    Reason entry_reason;  // LinkControl or CaptureCheck
    Reason reason;        // PassportVerify or FpacClassify
    Reason strip_reason;
    bool spared;          // only the mode or a lapsed lease kept it from being dropped
    Exit exit_by;
}
