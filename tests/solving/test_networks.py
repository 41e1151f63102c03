"""The optimisers for routes and subsets, against trying every option on seeded random graphs."""

import itertools

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import baid


@pytest.fixture(autouse=True)
def never_listed(with_thresholds):
    with_thresholds(enumerated=0, few_sets=0)


def network(seed, nodes=8, density=0.5):
    """A graph with a path from its first node to its last, and three sets of weights."""
    rng, graph = np.random.default_rng(seed), nx.gnp_random_graph(nodes, density, seed, directed=seed % 3 == 0)
    nx.add_path(graph, range(nodes))
    graph.remove_edges_from([(0, nodes - 1)])
    return graph, *({edge: rng.uniform(0.05, 1) for edge in graph.edges} for _ in range(3))


class Chosen(dict):
    """An option for the brute force, with a `total` and an `&` of its own."""

    def total(self, weights):
        return sum(weight * self.get(item, 0) for item, weight in weights.items())

    def __and__(self, other):
        return Chosen({item: 1 for item in self if other.get(item)})

    def __missing__(self, item):
        return 0


def routes(graph):
    named = {edge: edge for edge in graph.edges} | {edge[::-1]: edge for edge in graph.edges if not graph.is_directed()}
    return [Chosen.fromkeys(map(named.get, path), 1) for path in nx.all_simple_edge_paths(graph, 0, len(graph) - 1)]


def subsets(costs, budget):
    most = np.searchsorted(np.cumsum(sorted(costs.values())), budget, "right")
    every = (items for size in range(most + 1) for items in itertools.combinations(costs, size))
    return [Chosen.fromkeys(items, 1) for items in every if sum(map(costs.get, items)) <= budget]


def alone(options, utility, **details):
    game = baid.Diagram()
    game.defender.decision("x", options, **details)
    game.defender.utility(utility)
    return game.solve(rng=0, n_jobs=1)


def shortfall(solution, utility, options):
    """How far the advice is behind the best option. A gap may never be less."""
    short = max(map(utility, options)) - solution.expected_utility.value
    assert short > -1e-9
    assert solution.gap is None or short <= solution.gap + 1e-9
    return short


PROVED = {
    "linear": lambda a, b, c: lambda x: -x.total(a) - 2 * x.total(b),
    "index": lambda a, b, c: lambda x: np.exp(-x.total(a) - 0.3 * x.total(b)),
    "convex": lambda a, b, c: lambda x: 5 * np.exp(-x.total(a)) - x.total(b),
    "concave": lambda a, b, c: lambda x: -(x.total(a) ** 2) - x.total(b) ** 3 - x.total(c),
    "worst": lambda a, b, c: lambda x: -np.maximum(x.total(a), x.total(b)),
    "deadline": lambda a, b, c: lambda x: -x.total(a) - (5 if x.total(b) > 1.2 else 0),
}
UNPROVED = {
    "on time": lambda a, b, c: lambda x: -((x.total(a) - 2.5) ** 2) - 0.1 * x.total(b),
    "rewards": lambda a, b, c: lambda x: x.total(a) - x.total(b) ** 2,
    "edges": lambda a, b, c: lambda x: -x.total(a) + 3 * x[0, 1] * x[2, 3],
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("shape", PROVED)
def test_a_monotone_route_is_proved_best(with_thresholds, shape, seed):
    with_thresholds(hull_edges=0 if seed else 512)
    graph, *weights = network(seed)
    utility = PROVED[shape](*weights)
    solution = alone(baid.Route(graph, 0, 7), utility)
    assert (shortfall(solution, utility, routes(graph)), solution.gap) == pytest.approx((0, 0))


@pytest.mark.parametrize("shape", UNPROVED)
def test_any_other_route_is_searched_for_and_says_so(shape):
    graph, *weights = network(1)
    utility = UNPROVED[shape](*weights)
    solution = alone(baid.Route(graph, 0, 7), utility)
    assert shortfall(solution, utility, routes(graph)) < 1e-9 and solution.gap is None
    assert "of 4 starts ended" in " ".join(solution.notes)


@pytest.mark.parametrize("vast", [1e5, 1e17])
def test_one_vast_weight_hides_no_bend_among_the_small_ones(vast):
    graph, a, b, _ = network(1)
    on_time = UNPROVED["on time"](a | {(0, 1): vast}, b, None)
    assert shortfall(alone(baid.Route(graph, 0, 7), on_time), on_time, routes(graph)) < 1e-9
    costs, b = dict.fromkeys(list(graph.edges)[:10], 1), b | {(0, 1): vast}
    a, b = ({edge: weights[edge] for edge in costs} for weights in (a, b))

    def sated(x):
        return np.minimum(x.total(a), 1) - x.total(b) / 2

    assert shortfall(alone(baid.Subset(costs, budget=6), sated), sated, subsets(costs, 6)) < 1e-9


@pytest.mark.parametrize("acyclic", [True, False])
def test_rewards_on_a_directed_graph_are_proved_if_no_cycle_pays(acyclic):
    rng, graph = np.random.default_rng(0), nx.grid_2d_graph(9, 9)
    graph, height = nx.DiGraph(list(graph.edges)) if acyclic else graph.to_directed(), rng.normal(0, 5, (9, 9))
    costs = {(a, b): rng.uniform(1, 3) - 3 * acyclic + height[a] - height[b] for a, b in graph.edges}
    solution = alone(baid.Route(graph, (0, 0), (8, 8)), lambda x: -x.total(costs))
    least = nx.bellman_ford_path_length(graph, (0, 0), (8, 8), lambda a, b, _: costs[a, b])
    assert (solution.expected_utility.value, solution.gap) == pytest.approx((-least, 0))


def test_a_search_finds_a_required_edge_far_off_the_usual_ways():
    graph, corner = nx.grid_2d_graph(12, 12), ((0, 10), (0, 11))
    steps = dict.fromkeys(graph.edges, 1)
    solution = alone(baid.Route(graph, (11, 0), (11, 3)), lambda x: -x.total(steps), allowed=lambda x: x[corner] == 1)
    assert solution.decide("x")[corner] == 1
    assert solution.expected_utility.value >= -45  # the way there and back takes 41 steps at least


def test_a_limit_on_a_sum_gives_a_constrained_shortest_path():
    graph, a, b, _ = network(4)
    limit = sorted(route.total(b) for route in routes(graph))[3]
    solution = alone(baid.Route(graph, 0, 7), lambda x: -x.total(a), allowed=lambda x: x.total(b) <= limit + 1e-9)
    allowed = [route for route in routes(graph) if route.total(b) <= limit]
    assert (shortfall(solution, lambda x: -x.total(a), allowed), solution.gap) == pytest.approx((0, 0))


SETS = {
    "linear": lambda a, b, c: lambda x: x.total(a) - 0.7 * x.total(b),
    "index": lambda a, b, c: lambda x: -np.exp(-x.total(a)),
    "priced": lambda a, b, c: lambda x: -6 * np.exp(-x.total(a)) - x.total(b),
    "concave": lambda a, b, c: lambda x: -np.exp(-x.total(a)) - np.exp(-2 * x.total(b)) - 0.05 * x.total(c),
    "weakest": lambda a, b, c: lambda x: np.minimum(x.total(a), x.total(b)),
    "synergy": lambda a, b, c: lambda x: x.total(a) * x.total(b) - x.total(c),
}


@pytest.mark.parametrize("budget", [2, 3.3])
@pytest.mark.parametrize("shape", SETS)
def test_a_monotone_subset_is_proved_best(shape, budget):
    rng = np.random.default_rng(len(shape))
    costs, *weights = (dict(enumerate(rng.uniform(0.05, 1, 11).tolist())) for _ in range(4))
    costs = dict.fromkeys(costs, 0.5) if budget == 2 else costs | {0: 0}
    utility = SETS[shape](*weights)
    solution = alone(baid.Subset(costs, budget), utility)
    assert (shortfall(solution, utility, subsets(costs, budget)), solution.gap) == pytest.approx((0, 0))


@pytest.mark.parametrize("seed", range(3))
def test_each_best_response_to_a_mix_is_proved(seed):
    graph, hours, hazard, _ = network(seed)
    rng, roads, sets = np.random.default_rng(seed), routes(graph), subsets(dict.fromkeys(graph.edges, 1), 2)
    for options, own, others, sign in (
        (baid.Route(graph, 0, 7), roads, sets, -1),
        (baid.Subset(dict.fromkeys(graph.edges, 1), 2), sets, roads, 1),
    ):
        mix = [list(others[i]) for i in rng.integers(len(others), size=9)]

        def utility(x, sign=sign, mix=mix):
            hits = sum(1 - np.exp(-(x & Chosen.fromkeys(other, 1)).total(hazard)) for other in mix)
            return sign * hits - (x.total(hours) if sign < 0 else 0)

        solution = alone(options, utility)
        assert (shortfall(solution, utility, own), solution.gap) == pytest.approx((0, 0))


@pytest.mark.parametrize("seed", range(2))
def test_a_search_that_is_cut_short_gives_a_true_gap(with_thresholds, seed):
    with_thresholds(label_pairs=1, set_work=1, hull_edges=512 * seed)
    graph, a, b, c = network(seed)
    utility = PROVED["worst"](a, b, c)
    first = alone(baid.Route(graph, 0, 7), utility)
    shortfall(first, utility, routes(graph))
    utility = SETS["synergy"](a, b, c)
    second = alone(baid.Subset(dict.fromkeys(a, 1), 3), utility)
    shortfall(second, utility, subsets(dict.fromkeys(a, 1), 3))
    assert 0 < first.gap + second.gap < np.inf


@pytest.mark.parametrize("shape", ["index", "convex"])
def test_each_sampled_type_takes_his_best_route(with_thresholds, shape):
    with_thresholds(hull_edges=0)
    graph, a, b, _ = network(2)
    utility = {
        "index": lambda route, haste: np.exp(-route.total(a) - haste * route.total(b)),
        "convex": lambda route, haste: np.exp(-route.total(a)) - haste * route.total(b) / 9,
    }[shape]
    game = baid.Diagram()
    game.attacker.uncertain("haste", stats.lognorm(2))
    game.attacker.decision("route", baid.Route(graph, 0, 7))
    game.attacker.utility(utility, name="gain")
    game.defender.utility(lambda route: route.total(a))
    solution = game.solve(types=64, rng=0, n_jobs=1)
    plays = solution.sample(64)
    assert plays["gain"] == pytest.approx(np.max([utility(route, plays["haste"]) for route in routes(graph)], 0))
    assert solution.gap == 0


@pytest.mark.parametrize("few_sets", [0, 512])
def test_each_type_takes_his_best_subset_of_the_route_that_he_sees(with_thresholds, few_sets):
    with_thresholds(few_sets=few_sets)
    graph, price, hazard, _ = network(1)

    def utility(route, mines, thrift):
        return -np.exp(-(route & mines).total(hazard)) - thrift * mines.total(price)

    game, roads = baid.Diagram(), routes(graph)[::40][:3]
    game.defender.decision("which", range(3))
    game.attacker.uncertain("thrift", {0.01: 0.5, 0.3: 0.5})
    game.attacker.decision("mines", baid.Subset(price, 1), observes=["which"])
    game.attacker.utility(lambda which, mines, thrift: utility(dict(roads[which]), mines, thrift), name="gain")
    game.defender.utility(lambda which: which)
    solution = game.solve(rng=0, n_jobs=1)
    for which, route in enumerate(roads):
        plays = solution.sample(8, which=which)
        assert plays["gain"] == pytest.approx(
            np.max([utility(route, x, plays["thrift"]) for x in subsets(price, 1)], 0)
        )


@pytest.mark.parametrize("listed", [0, 2**21])
@pytest.mark.parametrize(("ties", "pick"), [("best", max), ("worst", min)])
def test_his_ties_among_routes_go_the_way_that_is_asked(with_thresholds, ties, pick, listed):
    with_thresholds(enumerated=listed)
    graph = nx.convert_node_labels_to_integers(nx.grid_2d_graph(4, 4))
    steps, views = dict.fromkeys(graph.edges, 1), dict(zip(graph.edges, np.random.default_rng(0).normal(size=24)))
    game = baid.Diagram()
    game.attacker.decision("route", baid.Route(graph, 0, 15))
    game.attacker.utility(lambda route: -route.total(steps))
    game.defender.utility(lambda route: route.total(views))
    expected = pick(route.total(views) for route in routes(graph) if len(route) == 6)
    assert game.solve(ties=ties).expected_utility.value == pytest.approx(expected)


def through(route, sensors, watch, hazard):
    return np.exp(-0.2 * route.total(watch) - 2 * (route & sensors).total(hazard))


# Her utility and his, from the chance that he gets through, his hours, his haste and what her sensors cost.
PAYOFFS = {
    "index": (lambda p, hours, price: -p, lambda p, hours, haste: p * np.exp(-haste * hours)),
    "zero-sum": (lambda p, hours, price: -p, lambda p, hours, haste: p + 0 * haste),
    "curved": (lambda p, hours, price: -(p**2), lambda p, hours, haste: p - haste * hours**2 / 9),
    "delay": (lambda p, hours, price: np.sqrt(hours) - 3 * p, lambda p, hours, haste: p - haste * hours),
    "priced": (lambda p, hours, price: -p - 0.07 * price, lambda p, hours, haste: p * np.exp(-haste * hours)),
}


def interdiction(payoffs, seed, hastes=(0.05, 0.6)):
    """A game, and her utility for each set of sensors by brute force."""
    (graph, hours, watch, hazard), (hers, his) = network(seed, 7), PAYOFFS[payoffs]
    costs = {edge: 0.6 + hours[edge] for edge in list(graph.edges)[1:]}
    game = baid.Diagram()
    game.attacker.types({"haste": hastes})
    game.defender.decision("sensors", baid.Subset(costs, 3.2))
    game.attacker.decision("route", baid.Route(graph, 0, 6), observes=["sensors"])
    game.derived("p", lambda route, sensors: through(route, sensors, watch, hazard))
    game.defender.utility(lambda p, route, sensors: hers(p, route.total(hours), sensors.total(costs)))
    game.attacker.utility(lambda p, route, haste: his(p, route.total(hours), haste))
    roads = routes(graph)
    times = np.array([route.total(hours) for route in roads])

    def utility(sensors):
        p = np.array([through(route, sensors, watch, hazard) for route in roads])
        taken = his(p, times, np.array(hastes)[:, None]).argmax(1)
        return hers(p, times, sensors.total(costs))[taken].mean()

    return game, utility, subsets(costs, 3.2)


@pytest.mark.parametrize(("seed", "payoffs"), list(enumerate(PAYOFFS)))
def test_an_interdiction_is_proved_best(payoffs, seed):
    game, utility, options = interdiction(payoffs, seed)
    solution = game.solve(rng=0, n_jobs=1)
    assert (shortfall(solution, utility, options), solution.gap) == pytest.approx((0, 0))
    assert "interdiction" in str(solution)


def test_an_interdiction_that_is_cut_short_gives_a_true_gap(with_thresholds):
    with_thresholds(interdiction_work=300)
    game, utility, options = interdiction("index", 1)
    solution = game.solve(rng=0, n_jobs=1)
    shortfall(solution, utility, options)
    assert 0 < solution.gap < 1


def test_an_interdiction_against_many_types_claims_no_gap():
    game, utility, options = interdiction("index", 1, np.geomspace(0.01, 2, 50))
    solution = game.solve(rng=0, n_jobs=1)
    assert shortfall(solution, utility, options) < 1e-9 and solution.gap is None
    assert "32 of his types" in " ".join(" ".join(solution.notes).split())
