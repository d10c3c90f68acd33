// AES-128 encryption (FIPS 197) in plain P4.
//
// A round is sixteen lookups, one for each byte of the state, in the register of that byte's row. A cell holds
// what the byte adds to its column: in the high half after MixColumns, and in the low half without it, for
// the last round. The cells depend on no key, and the first packet fills them.

register<bit<64>, bit<8>>(256) aes_row0;
register<bit<64>, bit<8>>(256) aes_row1;
register<bit<64>, bit<8>>(256) aes_row2;
register<bit<64>, bit<8>>(256) aes_row3;

// ShiftRows is in the choice of the four bytes, which are numbered from the state's most significant.
#define AES_COLUMN(column, byte0, byte1, byte2, byte3) \
    aes_row0.read(row0, block[127 - 8 * byte0:120 - 8 * byte0]); \
    aes_row1.read(row1, block[127 - 8 * byte1:120 - 8 * byte1]); \
    aes_row2.read(row2, block[127 - 8 * byte2:120 - 8 * byte2]); \
    aes_row3.read(row3, block[127 - 8 * byte3:120 - 8 * byte3]); \
    bit<64> column = row0 ^ row1 ^ row2 ^ row3

action aes_encrypt(inout bit<128> block, in round_keys_t round_keys) {
    round_keys_t keys = round_keys;
    block = block ^ keys[127:0];
    for (bit<8> round = 1; round <= 10; round = round + 1) {
        bit<64> row0;
        bit<64> row1;
        bit<64> row2;
        bit<64> row3;
        AES_COLUMN(a, 0, 5, 10, 15);
        AES_COLUMN(b, 4, 9, 14, 3);
        AES_COLUMN(c, 8, 13, 2, 7);
        AES_COLUMN(d, 12, 1, 6, 11);
        keys = keys >> 128;
        if (round < 10) {
            block = (a[63:32] ++ b[63:32] ++ c[63:32] ++ d[63:32]) ^ keys[127:0];
        } else {
            block = (a[31:0] ++ b[31:0] ++ c[31:0] ++ d[31:0]) ^ keys[127:0];
        }
    }
}

// Multiplication by 2 in AES's field.
bit<8> doubled(in bit<8> x) {
    return x << 1 ^ (x >> 7) * 0x1B;
}

// P4Runtime cannot write bmv2's registers, so the pipeline computes the tables itself.
control AesTables() {
    register<bit<1>, bit<1>>(1) filled;
    register<bit<8>, bit<8>>(256) powers;  // of 3, which generates the field's 255 units
    register<bit<8>, bit<8>>(256) sbox;

    action compute_sbox() {
        bit<8> x = 1;
        for (bit<9> exponent = 0; exponent <= 255; exponent = exponent + 1) {
            powers.write((bit<8>)exponent, x);
            x = x ^ doubled(x);
        }
        sbox.write(0, 0x63);
        for (bit<8> n = 0; n < 255; n = n + 1) {
            bit<8> inverse;
            powers.read(x, n);
            powers.read(inverse, 255 - n);
            // The affine map adds four rotations of the inverse to it.
            bit<16> twice = (bit<16>)inverse * 0x101;
            sbox.write(x, inverse ^ twice[14:7] ^ twice[13:6] ^ twice[12:5] ^ twice[11:4] ^ 0x63);
        }
    }

    action fill_rows() {
        for (bit<9> x = 0; x <= 255; x = x + 1) {
            bit<8> s;
            sbox.read(s, (bit<8>)x);
            // Each product copies a byte to where its multiplier has a 1. MixColumns' 3 is 1 plus 2.
            bit<64> once = (bit<64>)s;
            bit<64> twice = (bit<64>)doubled(s);
            aes_row0.write((bit<8>)x, once * 0x00010101_01000000 ^ twice * 0x01000001_00000000);
            aes_row1.write((bit<8>)x, once * 0x01000101_00010000 ^ twice * 0x01010000_00000000);
            aes_row2.write((bit<8>)x, once * 0x01010001_00000100 ^ twice * 0x00010100_00000000);
            aes_row3.write((bit<8>)x, once * 0x01010100_00000001 ^ twice * 0x00000101_00000000);
        }
        filled.write(0, 1);
    }

    apply {
        bit<1> ready;
        filled.read(ready, 0);
        if (ready == 0) {
            compute_sbox();
            fill_rows();
        }
    }
}
