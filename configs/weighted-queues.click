// A port's best-effort queues, by weight: four verified packets for every unverified one.
// Legacy traffic keeps a share of a full link, and either class may use what the other leaves.
// Define VERIFIED_WEIGHT and UNVERIFIED_WEIGHT for another ratio. They count packets, not bytes.
// Require this file in place of priority-queues.click.
//
// Inputs: 0 verified, 1 unverified. The output is pulled. Each queue holds CAPACITY packets.

elementclass OutputQueues {
    weights :: StrideSched(${VERIFIED_WEIGHT-4}, ${UNVERIFIED_WEIGHT-1});

    input[0] -> verified :: Queue(${CAPACITY-100}) -> [0]weights;
    input[1] -> unverified :: Queue(${CAPACITY-100}) -> [1]weights;
    weights -> output;
}
