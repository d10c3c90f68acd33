// A source is confirmed by its first good MAC, and until then its unstamped packets are only demoted.
//
// A register makes that hold from the very next packet. P4Runtime cannot read it, so a counter tells the
// controller, which writes `confirmed` into the peer's entry to make it outlast the switch.

control Confirmation(inout metadata_t meta) {
    // A hash table of an AS and its generation. An AS that was forgotten comes back in another generation.
    register<bit<64>, bit<32>>(CONFIRMATION_CELLS) confirmed_sources;
    direct_counter(CounterType.packets) good_macs;

    action count_good_mac() {
        good_macs.count();
    }

    table confirmations {
        key = { meta.source.asn: exact @name("asn"); }
        actions = { count_good_mac; @defaultonly NoAction; }
        const default_action = NoAction();
        counters = good_macs;
        size = PEERS;
    }

    // If every probe meets another AS, this one waits for the controller.
    action recall_or_note() {
        bit<64> wanted = meta.source.asn ++ meta.source.generation;
        bool searching = true;
        for (bit<32> probe = 0; searching && probe < CONFIRMATION_PROBES; probe = probe + 1) {
            bit<32> at = ((meta.source.asn * 0x9E3779B1 >> 16) + probe) & (CONFIRMATION_CELLS - 1);
            bit<64> cell;
            confirmed_sources.read(cell, at);
            if (cell == 0 || cell[63:32] == meta.source.asn) {
                searching = false;
                meta.source.confirmed = cell == wanted;
                if (meta.authentic) { confirmed_sources.write(at, wanted); }
            }
        }
    }

    apply {
        if (!meta.source.confirmed) { recall_or_note(); }
        if (meta.authentic) {
            confirmations.apply();
        } else if (!meta.source.confirmed) {
            meta.reason = Reason.unconfirmed;
        }
    }
}
