// A port's output queues, by weight: control first, and then four verified packets for every unverified one.
// Legacy traffic keeps a share of a full link, and either class may use what the other leaves.
// Require this file in place of priority-queues.click.
//
// Inputs: 0 control, 1 verified, 2 unverified. The output is pulled.

elementclass OutputQueues {
    CAPACITY $capacity |

    scheduler :: PrioSched;
    weights :: StrideSched(4, 1);

    input[0] -> control :: Queue($capacity) -> [0]scheduler;
    input[1] -> verified :: Queue($capacity) -> [0]weights;
    input[2] -> unverified :: Queue($capacity) -> [1]weights;
    weights -> [1]scheduler -> output;
}
