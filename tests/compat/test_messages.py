"""The frozen lines of JSON are still understood, and what is sent today still has their fields."""

import json
from pathlib import Path

import pytest
from pydantic import TypeAdapter

from passgate.control.sharing.channel import Order, Report
from passgate.wire.piskes.requests import ANSWER, REQUEST

READERS = {
    "host": REQUEST,
    "key-server": ANSWER,
    "generator": TypeAdapter(Order),
    "follower": TypeAdapter(Report),
}
LINES = [line.split(" ", 1) for line in Path(__file__).with_name("messages.txt").read_text().splitlines()[1:]]


@pytest.mark.parametrize(("sender", "line"), LINES, ids=[sender for sender, _ in LINES])
def test_a_message_keeps_its_fields(sender, line):
    message = READERS[sender].validate_json(line)
    assert json.loads(message.model_dump_json()).items() >= json.loads(line).items()
