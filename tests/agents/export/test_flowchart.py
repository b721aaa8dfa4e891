"""The flowchart, as parsed XML and as chromium draws it."""

from itertools import combinations
from xml.etree import ElementTree

import numpy as np
import pytest

import ahtenv
from ahtenv_agents import make_policy
from ahtenv_agents.export.flowchart import PAGE_HEIGHT, PAGE_WIDTH, render_flowchart
from ahtenv_agents.export.tree_export import export_tree

MEASURE_GROUPS = """(page) => [...page.querySelectorAll("svg > g")].map((group) =>
    [...group.querySelectorAll("rect, text")].map((element) => element.getBBox())
        .map(({x, y, width, height}) => [x, y + 1, x + width, y + height - 1]))"""


@pytest.fixture(scope="module")
def trees(hostile_problem, network_path):
    problems = [hostile_problem, ahtenv.load_problem(network_path, max_steps=7)]
    return [export_tree(make_policy("js", problem), 120, "<b>&\uffff", "js") for problem in problems]


def find_groups(svg, kind):
    return [group for group in ElementTree.fromstring(svg).findall("{*}g") if kind in group.get("class").split()]


def test_every_branch_leads_to_its_test_or_decision(trees):
    for tree in trees:
        svg = render_flowchart(tree)
        boxes = {
            int(group.get("data-node")): group for kind in ("test", "decision") for group in find_groups(svg, kind)
        }
        for node in tree.nodes:
            edges = [edge for edge in find_groups(svg, "edge") if edge.get("data-from") == str(node.id)]
            for branch in node.branches:
                (edge,) = [edge for edge in edges if branch.outcome in edge[0].text]
                child, box = tree.nodes[branch.next], boxes[int(edge.get("data-to"))]
                drawn_name = "".join(text.text for text in box.findall("{*}text[@class='name']"))
                assert drawn_name.replace(" ", "") == (child.experiment or child.decision).replace(" ", "")
                assert not child.branches or edge.get("data-to") == str(child.id)


def test_links_lead_to_the_chart_of_their_test(trees):
    svg = render_flowchart(trees[1])
    elements = list(ElementTree.fromstring(svg))
    roots = [elements[index + 1] for index, element in enumerate(elements) if element.get("class") == "heading"]
    links = {
        int(link[-1].text.removeprefix("Go to chart ")): link.get("data-node") for link in find_groups(svg, "link")
    }
    assert len(links) > 2 and links == {number: root.get("data-node") for number, root in enumerate(roots[1:], 2)}


def test_adjacent_ranges_with_one_decision_are_merged():
    outcomes = ["up to 1", "over 1 to 2", "over 2 to 3", "over 3 to 4", "over 4", "haemolysed"]
    likelihoods = np.array([[[4, 4, 1, 1, 4, 4], [1, 1, 7, 7, 1, 1]]]) / 18
    problem = ahtenv.make_problem(
        "AHTStopping-v0", likelihoods=likelihoods, outcomes=outcomes, cuts=[[1, 2, 3, 4]], once=True
    )
    svg = render_flowchart(export_tree(make_policy("js", problem), 100, "ranges", "js"))
    assert [edge[0].text for edge in find_groups(svg, "edge")] == ["up to 2, or over 4, or haemolysed", "over 2 to 4"]
    assert [box[-1].text for box in find_groups(svg, "decision")] == ["error ≤ 20.0%", "error ≤ 12.5%"]


def test_text_fits_its_box_and_nothing_overlaps_or_crosses_a_page(run_in_browser, trees):
    for tree, groups in zip(trees, run_in_browser(MEASURE_GROUPS, map(render_flowchart, trees), [0, 0]), strict=True):
        kinds = [group.get("class") for group in ElementTree.fromstring(render_flowchart(tree)).findall("{*}g")]
        bounds = [[*np.min(group, axis=0)[:2], *np.max(group, axis=0)[2:]] for group in groups]
        for kind, group, (left, top, right, bottom) in zip(kinds, groups, bounds, strict=True):
            assert kind == "edge" or group[0] == [left, top, right, bottom]
            assert 0 < left < right < PAGE_WIDTH - 20 and (top - 20) // PAGE_HEIGHT == (bottom + 20) // PAGE_HEIGHT
        for first, second in combinations(bounds, 2):
            assert any(max(first[axis], second[axis]) >= min(first[axis + 2], second[axis + 2]) for axis in (0, 1))
