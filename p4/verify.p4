// Judges a packet as it enters the AS, like PassportVerify. Each step runs only while no earlier one has given
// a reason, and no state changes before the MAC has verified.

control Verify(inout headers_t hdr, inout metadata_t meta) {
    Screen() screen;
    CheckMac() check_mac;
    Confirmation() confirmation;
    TransitPolicy() transit_policy;
    Replay() replay;
    CountFaults() count_faults;
    Conclude() conclude;

    apply {
        if (meta.outer.soundness == Reason.sound) {
            screen.apply(hdr, meta);
        } else {
            meta.reason = meta.outer.soundness;
        }
        if (meta.reason == Reason.none && meta.source.upgraded) { check_mac.apply(hdr, meta); }
        if (meta.authentic || meta.reason == Reason.unstamped) { confirmation.apply(meta); }
        // A lapsed lease spares a wrong MAC, but opens no tunnel that a right one would not.
        bool may_go_on = meta.reason == Reason.none || (meta.lapsed && meta.reason == Reason.bad_destination_mac);
        if (may_go_on && meta.at_destination && hdr.shim.tunnel == 1 && !meta.port.faces_customer) {
            transit_policy.apply(meta);
        }
        if (meta.reason == Reason.none && meta.tunnel_forbidden) { meta.reason = Reason.tunnel_policy; }
        if (meta.reason == Reason.none && meta.authentic) { replay.apply(hdr, meta); }
        count_faults.apply(meta);
        conclude.apply(hdr, meta);
    }
}
