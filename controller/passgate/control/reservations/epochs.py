"""A reservation's secrets, and when each may be stamped with.

A verifier drops a packet as forged if it holds another secret for the packet's epoch, and as replayed
if a sender's count has started again. One that holds nothing only treats the packet as best effort. So:

- an epoch gets a new secret only after its last packets have drained;
- senders move to that epoch only once every router has answered for it;
- a sender whose count may be lost is barred until that move.
"""

import secrets
from collections.abc import Iterable

from passgate.wire.keys import KEY_BYTES, Key


class Epochs:
    def __init__(self, rekey_seconds: float, drain_seconds: float) -> None:
        self._rekey_seconds = rekey_seconds
        self._drain_seconds = drain_seconds
        self._secrets: dict[int, Key] = {}
        self._current: int | None = None
        self._next: int | None = None  # has a new secret, which is being handed out
        self._barred: set[int] = set()  # tags
        self._rekey_at = 0.0
        self._draining_since: float | None = None

    @property
    def secrets(self) -> tuple[Key | None, Key | None]:
        return self._secrets.get(0), self._secrets.get(1)

    def send(self, tag: int) -> int | None:
        """The epoch that this sender is to stamp with."""
        return None if tag in self._barred else self._current

    def retire(self, barring: Iterable[int] = ()) -> None:
        """Replaces the secret as soon as is safe."""
        self._barred.update(barring)
        self._rekey_at = 0.0

    def advance(self, senders_agree: bool, all_agree: bool, now: float) -> bool:
        """Routers agree if they have acted on the present `secrets` and `send`. True at a switch."""
        if self._next is not None:
            if all_agree:
                self._current, self._next, self._draining_since = self._next, None, None
                self._barred.clear()
                self._rekey_at = now + self._rekey_seconds
            return all_agree
        if not senders_agree:
            self._draining_since = None
        elif self._draining_since is None:
            self._draining_since = now
        elif now - self._draining_since >= self._drain_seconds:
            idle = 1 if self._current == 0 else 0
            self._secrets.pop(idle, None)
            if now >= self._rekey_at:
                self._secrets[idle], self._next = Key(secrets.token_bytes(KEY_BYTES)), idle
        return False
