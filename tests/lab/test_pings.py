"""Many tests rest on the count of ping replies."""

import pytest

from support.pings import count_replies

pytestmark = pytest.mark.lab


def alone(setup):
    return ["unshare", "--net", "sh", "-ec", f'ip link set lo up; {setup}; exec "$@"', "sh"]


def test_late_replies_are_not_lost():
    slow = "tc qdisc add dev lo root tbf rate 8kbit burst 850 limit 9k"  # holds up only the last of five
    assert count_replies(alone(slow), "127.0.0.1", 5) == 5


def test_a_lost_request_is_missed():
    chain = "type filter hook input priority 0; icmp type echo-request numgen inc mod 5 2 drop;"
    assert count_replies(alone(f"nft 'table t {{ chain c {{ {chain} }}; }}'"), "127.0.0.1", 5, "-W", "1") == 4
