// Client puzzles for the link layer's handshakes. docs/puzzles.md explains the settings.
//
//     require(library puzzles.click);
//     puzzles :: PuzzleHandshakes(RATE 100);
//     cll[2] -> [0]puzzles[0] -> [2]cll;     // unchecked handshakes for this host
//     cll[3] -> [1]puzzles[1] -> to_wire;    // our own
//
// RATE is the number of handshakes whose signatures the host checks in a second. Further arguments go to both
// elements, and should be the same on every host of the LAN:
//
//     SCHEME hash                  hash reversal in place of square roots
//     PADDING 1514, COPIES 4       bandwidth as a part of the payment
//     BEACONS beacons              with `beacons :: PuzzleBeacons`: nothing can be solved in advance
//     INTERACTIVE true             the same without beacons, but any host of the LAN can forge challenges
//     ACTIVE false                 the defence switched off; RATE still holds
//
// Settings of one element alone are variables:
//
//     define($UNPAID false)        the guard refuses handshakes that are not paid for
//     define($EAGER true)          the solver pays for first copies too
//     define($MTU 9000)            the wire's
//     define($ETHERNET 02:00:00:00:00:01)      this host's address, from which the guard sends alerts
//
// Interactive puzzles need $ETHERNET, and a way in for alerts:
//
//     from_wire -> PuzzleAlerts(puzzles/solver) -> [0]cll;
//
// A host without puzzles understands a paid handshake, and its own are served while there is no flood.

require(passgate);

elementclass PuzzleHandshakes {
    RATE $rate, __REST__ $terms |

    guard :: PuzzleGuard(RATE $rate, UNPAID ${UNPAID-true}, ETHERNET ${ETHERNET-00:00:00:00:00:00}, $terms);
    input[0] -> guard -> [0]output;
    guard[1] -> [1]output;

    // A handshake's first copy leaves unpaid, so a quiet LAN spends nothing on puzzles.
    input[1] -> solver :: PuzzleSolver(MTU ${MTU-1500}, EAGER ${EAGER-false}, $terms) -> [1]output;
}
