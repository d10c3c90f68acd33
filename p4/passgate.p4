// Passgate's verifier as a v1model pipeline: a bump in the wire whose ports each have a role.
// docs/p4.md is its manual. It mirrors core/, and docs/passport.md gives the order of the checks.

#include <core.p4>
#define V1MODEL_VERSION 20200408
#include <v1model.p4>

#include "sizes.p4"
#include "reasons.p4"
#include "headers.p4"
#include "metadata.p4"
#include "ip.p4"
#include "parse_ip.p4"
#include "parse_frame.p4"
#include "aes.p4"

#include "ports.p4"
#include "mode.p4"
#include "soundness.p4"
#include "link_control.p4"
#include "origins.p4"
#include "screen.p4"
#include "mac.p4"
#include "confirmation.p4"
#include "transit_policy.p4"
#include "replay_window.p4"
#include "replay_filter.p4"
#include "replay.p4"
#include "faults.p4"
#include "conclude.p4"
#include "verify.p4"
#include "strip.p4"
#include "fpac_code.p4"
#include "fpac_window.p4"
#include "fpac_policer.p4"
#include "fpac.p4"
#include "forward.p4"
#include "deparser.p4"

control Judge(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    AesTables() aes_tables;
    Ports() ports;
    FindMode() find_mode;
    Soundness() soundness;
    LinkControl() link_control;
    Origins() origins;
    Verify() verify_passport;
    Strip() strip;
    Fpac() fpac;
    Forward() forward;

    apply {
        aes_tables.apply();
        ports.apply(meta);
        find_mode.apply(meta);
        if (meta.exit_by == Exit.undecided) { soundness.apply(hdr, meta); }
        if (meta.exit_by == Exit.undecided && meta.port.exempts_control) { link_control.apply(hdr, meta); }
        if (meta.exit_by == Exit.undecided) {
            if (meta.port.role == Role.fpac) {
                fpac.apply(hdr, meta);
            } else {
                origins.apply(meta);
                if (meta.port.role == Role.verify) { verify_passport.apply(hdr, meta); }
                if (meta.port.strips != Strips.nothing && meta.exit_by != Exit.dropped) { strip.apply(hdr, meta); }
            }
        }
        forward.apply(hdr, meta, standard);
    }
}

// The checksum externs serve one header at a fixed place, so the controls do that work themselves.
control NoChecksum(inout headers_t hdr, inout metadata_t meta) {
    apply {}
}

control NoEgress(inout headers_t hdr, inout metadata_t meta, inout standard_metadata_t standard) {
    apply {}
}

@pkginfo(name="passgate", version="1")
V1Switch(ParseFrame(), NoChecksum(), Judge(), NoEgress(), NoChecksum(), EmitFrame()) main;
