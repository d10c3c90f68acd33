// Stamps an Ethernet capture as if it left AS. `passgate pcap stamp` runs this file; by hand:
//
//     passgate router configs/pcap-stamp.click IN=in.pcap OUT=out.pcap AS=64500 SOURCE_AS=64500 \
//         ROUTES=routes.txt KEYS=keys.txt --read stamp.reasons

require(passgate);

// SEQUENCE=true numbers the packets by their timestamps, for pcap-verify-replay.click.
define($NONCE 0, $SEQUENCE false);

passport :: PassportState(AS $AS, ROUTES $ROUTES, KEYS $KEYS, NONCE $NONCE, SOURCE_AS $SOURCE_AS,
                          SEQUENCE $SEQUENCE, CLOCK packets);

// The MTU is only what lets FromDump, which stops at 65,535 bytes a frame, read the result.
FromDump($IN, STOP true)
    -> capture :: CaptureCheck
    -> stamp :: PassportStamp(passport, MTU 65500)
    -> out :: ToDump($OUT, SNAPLEN 262144);

capture[1] -> out;
