// Judges an Ethernet capture as if it left AS, with each source's AS taken from the routes.
// `passgate pcap audit` runs this file on a capture's outbound packets; by hand:
//
//     passgate router configs/pcap-audit-stamp.click IN=in.pcap AS=64501 \
//         ROUTES=routes.txt KEYS=keys.txt --read stamp.reasons

require(passgate);

define($CAPTURE_TRACE "", $TRACE "");

passport :: PassportState(AS $AS, ROUTES $ROUTES, KEYS $KEYS);

FromDump($IN, STOP true)
    -> capture :: CaptureCheck(TRACE $CAPTURE_TRACE)
    -> stamp :: PassportStamp(passport, MTU 65500, TRACE $TRACE)
    -> Discard;
