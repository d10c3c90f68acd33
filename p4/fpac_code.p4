// Finds FPAC's code among a header's options. docs/fpac.md gives its layout.

const bit<8> CODE_TYPE = 30;
const bit<2> CODE_VERSION = 1;
const bit<8> AES_CODE_BYTES = 24;
const bit<8> BLOWFISH_CODE_BYTES = 16;
const bit<48> STAMPER_PADDING = 0x010400000000;

struct code_t {
    bit<8> size;      // zero without a code
    bit<8> overhead;  // with the hop-by-hop header, if that is exactly what a stamper adds
    bit<1> epoch;
    bit<13> number;
    bit<32> nonce;
    bit<128> block;
}

// bmv2 shifts by at most 255 at a time.
options_t after_bytes(in options_t options, in bit<8> bytes) {
    bit<8> quarter = bytes << 1;
    return options << quarter << quarter << quarter << quarter;
}

action find_code(in bool v6, in options_t parsed, in bit<8> parsed_bytes, out code_t code) {
    code = {0, 0, 0, 0, 0, 0};
    options_t options = after_bytes(parsed, 64 - parsed_bytes);
    bit<9> size = 0;
    for (bit<9> left = (bit<9>)parsed_bytes; left > 0; left = left - size) {
        bit<8> kind = options[511:504];
        size = (bit<9>)options[503:496] + ((bit<9>)(bit<1>)v6 << 1);
        if ((v6 && kind == 0) || (!v6 && kind == 1)) {
            size = 1;  // Pad1, or NOP
        } else if (kind == 0 || size < 2 || size > left) {
            size = left;  // the end of the list, or a malformed option
        } else if (kind == CODE_TYPE && options[495:494] == CODE_VERSION
                   && (size == (bit<9>)AES_CODE_BYTES || size == (bit<9>)BLOWFISH_CODE_BYTES)) {
            code = {(bit<8>)size, (bit<8>)size, options[493:493], options[492:480], options[479:448],
                    options[447:320]};
            if (v6 && left == (bit<9>)parsed_bytes && left == size + 6
                && after_bytes(options, code.size)[511:464] == STAMPER_PADDING) {
                code.overhead = code.size + 8;
            }
            size = left;
        }
        options = after_bytes(options, (bit<8>)size);
    }
}
