// pcap-verify.click with replay suppression, on the capture's own clock.
// `passgate pcap verify --replay` runs this file; by hand:
//
//     passgate router configs/pcap-verify-replay.click IN=in.pcap OUT=out.pcap AS=64501 NEIGHBOR=64500 \
//         SOURCE_AS=64500 ROUTES=routes.txt KEYS=keys.txt --read verify.reasons

require(passgate);

// Files for each packet's reason, from which `passgate pcap explain` works.
define($CAPTURE_TRACE "", $TRACE "");
define($SEED 0);

passport :: PassportState(AS $AS, ROUTES $ROUTES, KEYS $KEYS, SOURCE_AS $SOURCE_AS, CLOCK packets);

// One source AS has at most 64 stampers, each with four pairs of parities.
replay :: ReplayFilter(passport, SOURCES 256, SEED $SEED);

FromDump($IN, STOP true)
    -> capture :: CaptureCheck(TRACE $CAPTURE_TRACE)
    -> verify :: PassportVerify(passport, NEIGHBOR $NEIGHBOR, RELATION customer, TRACE $TRACE)
    -> strip :: PassportStrip(passport)
    -> out :: ToDump($OUT, SNAPLEN 262144);

capture[1] -> out;
