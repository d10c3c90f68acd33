// Judges an Ethernet capture as if it entered AS from NEIGHBOR, with each source's AS taken from the routes.
// `passgate pcap audit` runs this file on a capture's inbound packets; by hand:
//
//     passgate router configs/pcap-audit-verify.click IN=in.pcap AS=64501 NEIGHBOR=64500 \
//         ROUTES=routes.txt KEYS=keys.txt --read verify.reasons

require(passgate);

define($LINK "", $CUSTOMER "", $CAPTURE_TRACE "", $TRACE "");

passport :: PassportState(AS $AS, ROUTES $ROUTES, KEYS $KEYS);

FromDump($IN, STOP true)
    -> capture :: CaptureCheck(TRACE $CAPTURE_TRACE)
    -> verify :: PassportVerify(passport, NEIGHBOR $NEIGHBOR, RELATION customer,
                                LINK $LINK, CUSTOMER $CUSTOMER, TRACE $TRACE)
    -> Discard;
