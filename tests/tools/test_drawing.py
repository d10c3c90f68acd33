"""Pictures of topologies: what they say, and that nothing in them hides anything else."""

import itertools
import random
from xml.etree import ElementTree

import pytest
from matplotlib.transforms import Bbox
from typer.testing import CliRunner

from passgate.cli.topology import app
from passgate.errors import UserError
from passgate.lab.drawing.curves import curves, point_on
from passgate.lab.drawing.graph import Kind, cards_and_lines
from passgate.lab.drawing.labels import place_labels
from passgate.lab.drawing.placement import place
from passgate.lab.topology import Topology, load_topology, shipped_topologies


def network(count, transit=(), peering=()):
    links = [{"ends": [f"R{down}", f"R{up}"], "provider": f"R{up}"} for up, down in transit]
    links += [{"ends": [f"R{one}", f"R{other}"]} for one, other in peering]
    ases = [{"number": n + 1, "routers": [f"R{n}"], "hosts": {f"H{n}": f"R{n}"}} for n in range(count)]
    return Topology.model_validate({"version": 1, "as": ases, "link": links})


def internet(count):
    dice = random.Random(1)
    transit = {(int(dice.random() ** 3 * n), n) for n in range(4, count) for _ in range(2)}
    peering = {tuple(sorted(dice.sample(range(count), 2))) for _ in range(count // 2)}
    return network(count, sorted(transit), sorted({*peering, *itertools.combinations(range(4), 2)} - transit))


TOPOLOGIES = {name: load_topology(name) for name in shipped_topologies()} | {
    "alone": network(1),
    "unlinked": network(30),
    "chain of peers": network(5, peering=[(0, 1), (0, 2), (2, 3), (1, 4)]),
    "star": network(250, [(0, n) for n in range(1, 250)]),
    "internet": internet(250),
}


def placed(topology):
    return place(*cards_and_lines(topology))


@pytest.mark.parametrize("topology", TOPOLOGIES.values(), ids=TOPOLOGIES)
def test_providers_are_above_and_nothing_is_hidden(topology):
    placement = placed(topology)
    cards = [card for row in placement.rows for card in row]
    assert len(cards) == len(topology.ases) + len(topology.exchanges)
    boxes = [Bbox.from_bounds(it.left, it.y - it.above, it.width, it.above + it.below) for it in cards]
    assert all(box.count_overlaps(boxes) == 1 for box in boxes)
    heights = {router.name: card.y for card in cards for router in card.routers}
    for link in topology.links:
        if link.provider:
            [customer] = set(link.ends) - {link.provider}
            assert heights[link.provider] < heights[customer]
    for route in placement.routes:
        shape = curves(route, placement)
        ends = sorted([shape[0][0][0], shape[-1][-1][0]])
        assert ends == pytest.approx(sorted([route.line.start.x, route.line.end.x]), abs=5.01)
        for x, y in (point_on(curve, share) for curve in shape for share in (0.1, 0.5, 0.9)):
            row = [card for card in placement.rows[_row_at(placement, y)] if card.y - card.above < y]
            crossed = {card for card in row if abs(x - card.x) < card.width / 2 and y < card.y + card.below}
            assert crossed <= {route.upper.card, route.lower.card}
    if len(cards) == 250:
        assert 1 / 3 < placement.width / placement.bands[-1][1] < 3


def _row_at(placement, y):
    return next(number for number, (_, bottom) in enumerate(placement.bands) if y <= bottom)


def order(topology):
    return [[router.name for card in row for router in card.routers] for row in placed(topology).rows]


def test_simple_shapes_come_out_simply():
    assert order(TOPOLOGIES["figure1"]) == [["R3", "R4", "R5", "R6"], ["R1", "R2", "R7", "R8"]]
    assert order(TOPOLOGIES["chain of peers"]) == [["R3", "R2", "R0", "R1", "R4"]]
    assert order(TOPOLOGIES["deterlab"])[1] == ["D1", "D9", *(f"D{n}" for n in range(11, 20))]


def test_in_a_circle_of_providers_one_link_climbs():
    routes = placed(network(3, [(0, 1), (1, 2), (2, 0)])).routes
    assert [route.line.kind for route in routes] == [Kind.TRANSIT] * 3
    assert sum(route.line.start.card.y > route.line.end.card.y for route in routes) == 1


def test_a_label_that_covers_two_lines_says_which_is_meant():
    def texts(topology):
        placement = placed(topology.with_rate(("R2", "R8"), 10**6))
        return [text for _, text, _ in place_labels([(it, curves(it, placement)) for it in placement.routes])]

    assert texts(network(9, [(2, 8)])) == ["1 Mbit/s"]
    crowded = network(12, itertools.product(range(5), range(5, 12)))
    assert texts(crowded) == ["R2-R8\n1 Mbit/s"]


def draw(topology, out):
    assert (
        CliRunner().invoke(app, ["draw", str(topology), "--out", str(out)], catch_exceptions=False).exit_code
        == 0
    )
    return out.read_bytes()


def test_the_picture_says_in_text_what_the_file_does(tmp_path):
    (tmp_path / "net.toml").write_text("""
        version = 1
        as = [
            { number = 1, routers = ["R_1", "R2"], hosts = { A = "R2" }, upgraded = true, mode = "monitor" },
            { number = 2, routers = ["R3"], bgp = "frr" },
            { number = 3, routers = ["R4"] },
        ]
        link = [
            { ends = ["R_1", "R2"], rate = "1Gbps" },
            { ends = ["R2", "R3"], provider = "R3", rate = "1500kbps", prepend = { R2 = 2 } },
            { ends = ["R3", "R4"], rate = "100kbps" },
        ]
        exchange = [{ name = "IX", number = 9, members = ["R_1", "R4"], rate = "20Mbps" }]
    """)
    svg = draw(tmp_path / "net.toml", tmp_path / "net.svg")
    assert {text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")} == {
        *("AS 1", "AS 2", "AS 3", "AS 9", "R_1", "R2", "R3", "R4", "IX", "A", "monitor", "FRR", "exchange"),
        *("R_1-R2 1 Gbit/s", "1.5 Mbit/s", "R2 prepends 2", "100 kbit/s", "20 Mbit/s"),
        *("upgraded router", "legacy router", "provider to customer", "peers", "exchange member", "hosts"),
    }
    assert draw(tmp_path / "net.toml", tmp_path / "again.svg") == svg


def test_the_suffix_chooses_the_format(tmp_path):
    (tmp_path / "one.toml").write_text('version = 1\nas = [{ number = 1, routers = ["R"] }]')
    assert draw(tmp_path / "one.toml", tmp_path / "one.PNG").startswith(b"\x89PNG")
    pdf = draw("figure1", tmp_path / "figure1.pdf")
    assert pdf.startswith(b"%PDF") and b"/ToUnicode" in pdf
    with pytest.raises(UserError, match=r"must end in \.png, \.svg or \.pdf"):
        draw("figure1", tmp_path / "figure1.toml")
