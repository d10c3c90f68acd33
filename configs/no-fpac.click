// For a router without reservations: it leaves empty the three places that ports.click keeps for FPAC.
// fpac.click fills them.

elementclass AddCodes {
    $mtu |
    input -> output;
    Idle -> [1]output;
}

elementclass Reservations {
    input[0] -> [0]output;
    input[1] -> [1]output;
    Idle -> [2]output;
}

elementclass RemoveCodes {
    input -> output;
}
