// FPAC on every port. Require this file before ports.click, in place of no-fpac.click. The config must also
//
//     declare   fpac :: FpacState
//     define    $LOOPBACKS, the router's loopback addresses, which "too big" messages come from
//
// fpac-router.click shows how.

// To an external port, before Passport's stamp. Output 1 goes back to Linux.
elementclass AddCodes {
    $mtu |
    input -> stamp :: FpacStamp(fpac, MTU $mtu, LOCAL $LOOPBACKS) -> output;
    stamp[1] -> [1]output;
}

// On every way out. Verified (0) and unverified (1) packets pass through, unless a reservation claims them.
// Those that it admits wait in a queue of their own, which output 2 pulls.
elementclass Reservations {
    reserved :: Queue(${CAPACITY-100}) -> [2]output;

    input[0] -> verified :: FpacClassify(fpac) -> [0]output;
    input[1] -> unverified :: FpacClassify(fpac) -> [1]output;
    verified[1] -> reserved;
    unverified[1] -> reserved;
}

// To a host port, once Passport's shim is off.
elementclass RemoveCodes {
    input -> strip :: FpacStrip(fpac) -> output;
}
