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
//     ACTIVE false                 the defence switched off; RATE still holds
//
// A host without puzzles understands a paid handshake, and its own are served while there is no flood.

require(passgate);

elementclass PuzzleHandshakes {
    RATE $rate, __REST__ $terms |

    input[0] -> guard :: PuzzleGuard(RATE $rate, $terms) -> [0]output;

    // A handshake's first copy leaves unpaid, so a quiet LAN spends nothing on puzzles.
    input[1] -> solver :: PuzzleSolver(MTU ${MTU-1500}, $terms) -> [1]output;
}
