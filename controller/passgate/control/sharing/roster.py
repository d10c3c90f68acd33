"""What a generator knows of its followers."""

from collections.abc import Iterable

from passgate.control.sharing.channel import Report, summary
from passgate.control.state import Identity
from passgate.control.status import FollowerStatus
from passgate.dataplane.tables import Address


class Roster:
    def __init__(self, followers: Iterable[Address]) -> None:
        # Each one's latest report, or why there is none.
        self.news: dict[Address, Report | str] = dict.fromkeys(followers, "")

    def lacking(self, identity: Identity) -> str | None:
        """Names a follower whose data plane is not known to have this identity, with the cause."""
        return next((f"{it.address} {it.problem}" for it in self.status(identity) if it.problem), None)

    def silent(self, identity: Identity) -> str | None:
        """The same for one whose routes are not known to carry it."""
        quiet = (at for at, it in self.news.items() if isinstance(it, Report) and not it.advertised)
        return self.lacking(identity) or next((f"{at} is not advertising the value" for at in quiet), None)

    def status(self, identity: Identity) -> list[FollowerStatus]:
        return [
            FollowerStatus(address=at, connected=isinstance(news, Report), problem=_problem(news, identity))
            for at, news in self.news.items()
        ]


def _problem(news: Report | str, identity: Identity) -> str | None:
    if isinstance(news, str):
        return "is not connected" + (f" ({news})" if news else "")
    if news.problem:
        return f"reports: {news.problem}"
    return None if news.installed == summary(identity) else "does not have the keys in its data plane"
