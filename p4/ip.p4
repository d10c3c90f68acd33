// Facts about IP headers that several controls need.

const bit<16> DONT_FRAGMENT = 0x4000;
const bit<16> MORE_FRAGMENTS_AND_OFFSET = 0x3FFF;

bit<32> add_halves(in bit<32> word) {
    return (word >> 16) + (word & 0xFFFF);
}

// The Internet checksum over a header with `stored` in its checksum field.
bit<16> checksum_with(in ipv4_h ip, in bit<32> options_sum, in bit<16> stored) {
    bit<32> sum = options_sum + (bit<32>)stored + (bit<32>)(ip.version ++ ip.header_words ++ ip.dscp ++ ip.ecn)
        + (bit<32>)ip.length + (bit<32>)ip.id + (bit<32>)ip.fragment + (bit<32>)(ip.ttl ++ ip.protocol)
        + add_halves(ip.source) + add_halves(ip.destination);
    // This product adds the sum's halves and then their carry, and p4c does not expand `sum` four times for it.
    return ~((bit<64>)sum * 0x100010001)[47:32];
}

bool routable(in bool v6, in address_t address) {
    return (v6 && address > 1 && address[127:118] != 0x3FA && address[127:120] != 0xFF)
        || (!v6 && address[127:120] != 0 && address[127:120] != 127 && address[127:112] != 0xA9FE
            && address[127:120] < 224);
}
