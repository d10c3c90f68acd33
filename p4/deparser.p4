// Writes every header that is still valid, in the order of the wire.

control EmitFrame(packet_out packet, in headers_t hdr) {
    apply {
        packet.emit(hdr.report);
        packet.emit(hdr.ethernet);
        packet.emit(hdr.tags);
        packet.emit(hdr.ether_type);

        packet.emit(hdr.ipv4);
        packet.emit(hdr.ipv6);
        packet.emit(hdr.hop_by_hop);
        packet.emit(hdr.options);
        packet.emit(hdr.more_options);

        packet.emit(hdr.shim);
        packet.emit(hdr.sequence);
        packet.emit(hdr.destination_mac);
        packet.emit(hdr.only_slot);
        packet.emit(hdr.earlier_slots);
        packet.emit(hdr.slot);
        packet.emit(hdr.later_slots);

        packet.emit(hdr.inner_ipv4);
        packet.emit(hdr.inner_ipv6);
        packet.emit(hdr.inner_hop_by_hop);
        packet.emit(hdr.inner_options);
        packet.emit(hdr.inner_more_options);

        packet.emit(hdr.extensions);
        packet.emit(hdr.fragment);
    }
}
