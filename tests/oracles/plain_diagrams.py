"""One-agent diagrams as plain tables, with ways to write and solve them that owe nothing to baid."""

import warnings
from typing import NamedTuple

import numpy as np

with warnings.catch_warnings():
    warnings.simplefilter("ignore", DeprecationWarning)  # from its SWIG bindings, which crash if it is raised
    from pyagrum import InfluenceDiagram, ShaferShenoyLIMIDInference, getPosterior, loadBN


class Node(NamedTuple):
    """A table's axes are the parents, and then for a chance node its states. A decision has none."""

    kind: str
    size: int
    parents: list[str]
    table: np.ndarray | None = None


def _node(nodes, rng, kind, size, parents):
    parents = list(dict.fromkeys(parents))
    shape = [nodes[parent].size for parent in parents]
    if kind == "utility":
        return Node(kind, 1, parents, rng.normal(size=shape))
    return Node(kind, size, parents, rng.dirichlet([0.7] * size, shape) if kind == "nature" else None)


def _some(rng, names, fewest, most):
    return rng.choice(names, min(len(names), rng.integers(fewest, most + 1)), replace=False).tolist() if names else []


def decisions_of(nodes):
    return [name for name, node in nodes.items() if node.kind == "decision"]


def random_diagram(seed, ordered=True):
    """Ten nodes or so, with arcs anywhere. Arcs of memory are left out."""
    rng, nodes = np.random.default_rng(seed), {}
    for i, kind in enumerate(rng.permutation(["decision"] * 3 + ["nature"] * 5).tolist()):
        before = decisions_of(nodes)[-1:] * (ordered and kind == "decision")
        parents = before + _some(rng, list(nodes), 0, 3 if ordered or kind == "nature" else 1)
        nodes[f"{kind}{i}"] = _node(nodes, rng, kind, int(rng.integers(2, 4)), parents)
    return nodes | {f"u{i}": _node(nodes, rng, "utility", 1, _some(rng, list(nodes), 2, 4)) for i in range(3)}


def joined(nodes):
    """With a utility of 0 over all the decisions. pyAgrum 3.3 may go wrong where no path that matters joins them."""
    decisions = decisions_of(nodes)
    return nodes | {"nothing": Node("utility", 1, decisions, np.zeros([nodes[name].size for name in decisions]))}


def staged_diagram(size, states, width, seed, decisions=None):
    """Chance nodes with up to three parents among the last `width` nodes, and a utility in each ten nodes.

    The decisions are evenly spread. Each observes the node before it, and the decision before it.
    """
    rng, nodes, events = np.random.default_rng(seed), {}, []
    count = decisions or min(4, 1 + size // 10)
    turns = {(2 * i + 1) * size // (2 * count) // 2 * 2 for i in range(count)}
    for i in range(size):
        kind = "decision" if i in turns else "utility" if i % 10 == 9 else "nature"
        parents = events[-1:] + (decisions_of(nodes)[-1:] if i in turns else _some(rng, events[-width:], 1, 2))
        nodes[f"n{i}"] = _node(nodes, rng, kind, states, parents)
        events += [f"n{i}"] * (kind != "utility")
    return nodes


def bifxml(nodes):
    lines = ['<?xml version="1.0" ?>', '<BIF VERSION="0.3">', "<NETWORK>"]
    for name, node in nodes.items():
        outcomes = "".join(f"<OUTCOME>s{i}</OUTCOME>" for i in range(node.size))
        lines.append(f'<VARIABLE TYPE="{node.kind}"><NAME>{name}</NAME>{outcomes}</VARIABLE>')
    for name, node in nodes.items():
        given = "".join(f"<GIVEN>{parent}</GIVEN>" for parent in node.parents)
        table = "" if node.table is None else f"<TABLE>{' '.join(map(repr, node.table.ravel().tolist()))}</TABLE>"
        lines.append(f"<DEFINITION><FOR>{name}</FOR>{given}{table}</DEFINITION>")
    return "\n".join([*lines, "</NETWORK>", "</BIF>", ""])


def pyagrum_solution(path, order=()):
    """With an `order` of the decisions, no forgetting is assumed. The diagram must outlive its inference."""
    diagram = InfluenceDiagram()
    diagram.loadBIFXML(str(path))
    inference = ShaferShenoyLIMIDInference(diagram)
    if order:
        inference.addNoForgettingAssumption(list(order))
    inference.makeInference()
    return diagram, inference


def pyagrum_value(path, nodes=None):
    _diagram, inference = pyagrum_solution(path, decisions_of(nodes or {}))
    return inference.MEU()["mean"]


def rolled_back(nodes, order=None):
    """The best expected utility, from the table of all plays: sum over what is unseen, then choose, and so on back."""
    seen = [name for decision in order or decisions_of(nodes) for name in (*nodes[decision].parents, decision)]
    axes = list(dict.fromkeys([*seen, *(name for name, node in nodes.items() if node.kind != "utility")]))
    cells = dict(zip(axes, np.indices([nodes[name].size for name in axes])))
    chance, utility = np.ones(cells[axes[0]].shape), 0
    for name, node in nodes.items():
        at = tuple(cells[parent] for parent in node.parents)
        if node.kind == "nature":
            chance = chance * node.table[(*at, cells[name])]
        elif node.kind == "utility":
            utility = utility + node.table[at]
    value = chance * utility
    for name in reversed(axes):
        value = value.max(-1) if nodes[name].kind == "decision" else value.sum(-1)
    return float(value)


def pyagrum_chances(path, name):
    """For a file of chance nodes alone, which pyAgrum reads in every format."""
    return getPosterior(loadBN(str(path)), target=name).tolist()
