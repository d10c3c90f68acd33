// Counts what is wrong with each upgraded AS's packets, for `peer_counts`. Confirmation counts the good MACs.

enum bit<2> Fault { none = 0, bad_mac = 1, unstamped = 2, replayed = 3 }

control CountFaults(in metadata_t meta) {
    direct_counter(CounterType.packets) faulty_packets;
    Fault fault = Fault.none;

    action count_fault() {
        faulty_packets.count();
    }

    table faults {
        key = {
            meta.source.asn: exact @name("asn");
            (bit<2>)fault: exact @name("fault");
        }
        actions = { count_fault; @defaultonly NoAction; }
        const default_action = NoAction();
        counters = faulty_packets;
        size = 3 * PEERS;
    }

    apply {
        if (meta.reason == Reason.bad_transit_mac || meta.reason == Reason.bad_destination_mac) {
            fault = Fault.bad_mac;
        } else if (meta.reason == Reason.unstamped) {
            fault = Fault.unstamped;
        } else if (meta.reason == Reason.replay_stale || meta.reason == Reason.replay_duplicate) {
            fault = Fault.replayed;
        }
        if (fault != Fault.none) { faults.apply(); }
    }
}
