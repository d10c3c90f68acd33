"""Pure functions from reservations to the pipeline's table entries, which hold round keys: never log one."""

from collections.abc import Iterator, Mapping, Sequence

from finsy import P4TableEntry

from passgate.dataplane.p4 import aes
from passgate.dataplane.p4.entries import entry, ternary
from passgate.dataplane.p4.program import SIZES
from passgate.errors import UserError
from passgate.wire.keys import Key
from passgate.wire.reservation import Name, Reservation

TABLES = ("coded_reservations", "open_reservations")

# The cells that each reservation has in the pipeline's registers: a window for each epoch and sender.
Places = Mapping[Name, range]

_BLOCK_KEY, _VALUE_KEY, _INITIAL_NUMBER = 0, 1, 3  # the labels of docs/fpac.md


def can_check(reservation: Reservation) -> bool:
    """The attached form samples the payload, which P4 cannot read; and there is no Blowfish here."""
    return reservation.open or (reservation.profile == "aes" and not reservation.attached)


def place(reservations: Sequence[Reservation], former: Mapping[Name, range] = {}) -> dict[Name, range]:
    """Leaves each reservation where it was, so that it keeps its windows and tokens."""
    places = {
        it.name: former[it.name] for it in reservations if len(former.get(it.name, ())) == 2 * it.senders
    }
    taken = bytearray(SIZES["FPAC_WINDOWS"])
    for cells in places.values():
        taken[cells.start : cells.stop] = b"\1" * len(cells)
    for it in reservations:
        if it.name not in places:
            count = 2 * it.senders
            if (first := taken.find(bytes(count))) < 0:
                raise UserError(f"bmv2 has no room for the windows of reservation {it.source} {it.number}")
            places[it.name] = range(first, first + count)
            taken[first : first + count] = b"\1" * count
    return places


def reservation_entries(reservations: Sequence[Reservation], places: Places) -> list[P4TableEntry]:
    """The whole of both TABLES. Where several reservations match, the first counts."""
    return [
        each
        for number, it in enumerate(reservations)
        for each in _entries(it, places[it.name], SIZES["RESERVATIONS"] - number)
    ]


def _entries(it: Reservation, cells: range, priority: int) -> Iterator[P4TableEntry]:
    if not can_check(it):
        raise UserError(f"reservation {it.source} {it.number}: bmv2 checks only unattached AES codes")
    name = f"{it.source} {it.number}".encode()
    match = {
        "v6": it.source.version == 6,
        "source": ternary(it.source),
        "destination": ternary(it.destination),
    }
    bucket = {"place": cells.start, "name": aes.name_of(name), "rate": it.rate, "burst": it.burst}
    if it.open:
        yield entry("open_reservations", match, "admit_by_address", priority, **bucket)
    for epoch, secret in enumerate(it.secrets):
        if secret:
            yield entry(
                "coded_reservations",
                {"number": it.number, "epoch": epoch, **match},
                "check_code",
                priority,
                block_keys=aes.round_keys(Key(_derive(secret, _BLOCK_KEY))),
                value_keys=aes.round_keys(Key(_derive(secret, _VALUE_KEY))),
                initial_number=int.from_bytes(_derive(secret, _INITIAL_NUMBER)[:8]),
                position_bits=64 - (it.senders - 1).bit_length(),
                senders=it.senders,
                first_window=cells.start + epoch * it.senders,
                secret_name=aes.name_of(name, secret.raw, it.senders.to_bytes(2)),
                **bucket,
            )


def _derive(secret: Key, label: int) -> bytes:
    return aes.encrypt(secret, bytes([label]).ljust(16, b"\0"))
