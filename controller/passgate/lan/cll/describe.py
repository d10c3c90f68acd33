"""Certificates in words and in JSON."""

import hashlib
from datetime import UTC, datetime
from typing import Any

from passgate.wire.lan.certificate import Certificate

_LAST_SECOND = 253_402_300_799  # of the year 9999, where datetime ends


def moment(seconds: int) -> str:
    return datetime.fromtimestamp(min(seconds, _LAST_SECOND), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def fingerprint(public_key: bytes) -> str:
    return hashlib.sha256(public_key).hexdigest()[:32]


def facts(certificate: Certificate) -> dict[str, Any]:
    return {
        "mac": certificate.mac.hex(":"),
        "address": certificate.address and str(certificate.address),
        "ipv6": certificate.ipv6 and str(certificate.ipv6),
        "router": certificate.router,
        "dhcp_pool": certificate.pool and [str(it) for it in certificate.pool],
        "lease": certificate.lease,
        "valid_from": moment(certificate.valid_from),
        "valid_until": moment(certificate.valid_until),
        "key": fingerprint(certificate.public_key),
    }


def in_words(certificate: Certificate) -> str:
    parts = [
        certificate.mac.hex(":"),
        certificate.address or "address by DHCP",
        certificate.ipv6,
        certificate.router and "router",
        certificate.pool and f"DHCP server for {certificate.pool[0]}-{certificate.pool[1]}",
        certificate.lease and "lease",
        f"until {moment(certificate.valid_until)}",
    ]
    return "  ".join(str(part) for part in parts if part)
