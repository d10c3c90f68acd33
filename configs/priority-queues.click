// A port's output queues, in strict priority: control, then verified, then unverified.
// ports.click needs this file or weighted-queues.click before it.
//
// Inputs: 0 control, 1 verified, 2 unverified. The output is pulled. Each queue holds CAPACITY packets.

elementclass OutputQueues {
    scheduler :: PrioSched;

    input[0] -> control :: Queue(${CAPACITY-100}) -> [0]scheduler;
    input[1] -> verified :: Queue(${CAPACITY-100}) -> [1]scheduler;
    input[2] -> unverified :: Queue(${CAPACITY-100}) -> [2]scheduler;
    scheduler -> output;
}
