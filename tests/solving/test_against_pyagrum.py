"""With no attacker a diagram is an ordinary influence diagram, which pyAgrum solves too."""

import numpy as np
import pytest
from plain_diagrams import Node, bifxml, joined, pyagrum_value, random_diagram

import baid


def ours(nodes, recall=True):
    game = baid.Diagram(recall=recall)
    for name, (kind, size, parents, table) in nodes.items():
        if kind == "decision":
            game.defender.decision(name, range(size), observes=parents)
        elif kind == "nature":
            game.chance(name, table, parents=parents)
        else:
            game.defender.utility(table, parents, name)
    return game.solve()


@pytest.fixture
def theirs(tmp_path):
    """Her best expected utility with no forgetting.

    pyAgrum 3.3 errs when its reduced graph leaves decisions unconnected, so a utility of 0 joins them.
    """

    def value(nodes):
        (tmp_path / "diagram.bifxml").write_text(bifxml(joined(nodes)))
        return pyagrum_value(tmp_path / "diagram.bifxml", nodes)

    return value


@pytest.mark.parametrize("seed", range(40))
def test_random_diagrams(seed, theirs):
    nodes = random_diagram(seed, ordered=False)
    assert ours(nodes).expected_utility == (pytest.approx(theirs(nodes), abs=1e-9), 0)


def pigs(months):
    """Lauritzen and Nilsson (2001). A pig is tested each month and may be treated, and then is sold. 1 means ill."""
    falls_ill = np.array([[0.2, 0.1], [0.9, 0.5]])  # by health, then by treatment
    nodes = {"ill1": Node("nature", 2, [], np.array([0.9, 0.1]))}
    for month in range(1, months):
        ill, test, treat = f"ill{month}", f"test{month}", f"treat{month}"
        nodes[test] = Node("nature", 2, [ill], np.array([[0.9, 0.1], [0.2, 0.8]]))
        nodes[treat] = Node("decision", 2, [test])
        nodes[f"cost{month}"] = Node("utility", 1, [treat], np.array([0.0, -100.0]))
        nodes[f"ill{month + 1}"] = Node("nature", 2, [ill, treat], np.stack([1 - falls_ill, falls_ill], -1))
    return nodes | {"price": Node("utility", 1, [f"ill{months}"], np.array([1000.0, 300.0]))}


def test_pig_breeding_without_recall():
    solution = ours(pigs(4), recall=False)
    assert solution.expected_utility.value == pytest.approx(726.8121, abs=5e-5)
    plan = [[row.option for row in solution.policy(f"treat{month}")] for month in (1, 2, 3)]
    assert plan == [[0, 0], [0, 1], [0, 1]]


def test_pig_breeding_with_recall(theirs):
    value = ours(pigs(4)).expected_utility.value
    assert value == pytest.approx(729.225, abs=5e-4)
    assert value == pytest.approx(theirs(pigs(4)))
