// Verifies an Ethernet capture as if it entered AS from NEIGHBOR, and writes what would be forwarded.
// `passgate pcap verify` runs this file; by hand:
//
//     passgate router configs/pcap-verify.click IN=in.pcap OUT=out.pcap AS=64501 NEIGHBOR=64500 \
//         SOURCE_AS=64500 ROUTES=routes.txt KEYS=keys.txt --read verify.reasons

require(passgate);

// Files for each packet's reason, from which `passgate pcap explain` works.
define($CAPTURE_TRACE "", $TRACE "");

passport :: PassportState(AS $AS, ROUTES $ROUTES, KEYS $KEYS, SOURCE_AS $SOURCE_AS);

FromDump($IN, STOP true)
    -> capture :: CaptureCheck(TRACE $CAPTURE_TRACE)
    -> verify :: PassportVerify(passport, NEIGHBOR $NEIGHBOR, RELATION customer, TRACE $TRACE)
    -> strip :: PassportStrip(passport)
    -> out :: ToDump($OUT, SNAPLEN 262144);

capture[1] -> out;
