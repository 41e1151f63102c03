"""Routes and sets of edges: a convoy, interdiction, and the best route of many types on a large graph."""

import networkx as nx
import numpy as np
from measuring import baseline, main, report, timed
from scipy import stats

import baid
from baid.examples.convoy import convoy, road_map
from baid.examples.smuggler import smuggler, valley

TYPES = 1024


def convoys():
    for rows, columns in (5, 8), (12, 12), (45, 45):
        graph = road_map(rows, columns)
        seconds, solution = timed(convoy(graph, 0, len(graph) - 1).solve, rng=0, n_jobs=1)
        report(f"convoy on {len(graph.edges):,} roads", f"{seconds:.2g} s", f"gap {solution.gap}")


def commitments():
    """The yardstick is a double oracle that is written for this one game."""
    by_hand = baseline("networks")
    for shape in (5, 8), (12, 12):
        graph, hours, stop, _ = by_hand.roads(*shape)
        nx.set_edge_attributes(graph, {e: {"hours": h, "stop": p} for e, h, p in zip(graph.edges, hours, stop)})
        seconds, solution = timed(convoy(graph, 0, len(graph) - 1).solve, rng=0, n_jobs=1, commit="route")
        theirs, (value, *_) = timed(by_hand.convoy, *shape)
        detail = f"{seconds:.2g} s; gap {solution.gap:.0e}, off by {solution.expected_utility.value - value:.0e}"
        report(f"a mix of routes on {len(graph.edges)} roads: time", f"{seconds / theirs:.1f}x", detail)


def smugglers():
    for rows, columns, bridges, sensors in (5, 8, 3, 4), (10, 10, 4, 6):
        graph = valley(rows, columns, bridges)
        seconds, solution = timed(smuggler(graph, "coast", "city", sensors).solve, rng=0, n_jobs=1)
        report(f"{sensors} sensors on {len(graph.edges)} tracks", f"{seconds:.2g} s", f"gap {solution.gap}")


def types():
    """Each type weighs time against risk in his own way. NetworkX gets the sum of the two as the length of an edge."""
    graph = road_map(46, 46)
    end, hours, risk = len(graph) - 1, *(nx.get_edge_attributes(graph, name) for name in ("hours", "stop"))
    game = baid.Diagram()
    game.attacker.uncertain("haste", stats.lognorm(1, scale=0.2))
    game.attacker.decision("route", baid.Route(graph, 0, end))
    game.attacker.utility(
        lambda route, haste: np.exp(-0.1 * (route.total(risk) + haste * route.total(hours))), name="gain"
    )
    game.defender.utility(lambda route: route.total(risk))
    seconds, solution = timed(game.solve, TYPES, rng=0, n_jobs=1)
    plays = solution.sample(TYPES)

    def least(haste):
        return nx.dijkstra_path_length(graph, 0, end, lambda a, b, road: road["stop"] + haste * road["hours"])

    theirs, costs = timed(list, map(least, plays["haste"].tolist()))
    detail = f"{seconds:.2g} s against {theirs:.2g} s; off by {np.abs(-10 * np.log(plays['gain']) - costs).max():.0e}"
    report(f"{TYPES:,} types on {len(graph.edges):,} roads: speed", f"{theirs / seconds:.1f}x", detail)


if __name__ == "__main__":
    main(convoys, commitments, smugglers, types)
