"""A solution keeps its answers, or refuses by name, when something that a rule reads changes after `solve`."""

import functools
import sqlite3
import threading
from collections import defaultdict, namedtuple
from dataclasses import dataclass
from enum import Enum
from types import MappingProxyType, ModuleType, SimpleNamespace

import cloudpickle
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import interpolate, stats
from test_rules import new

import baid

COST = 1.0
LOCK = threading.Lock()


def offer(utility):
    """She may pay a cost for a gain that is uniform from 0 to 4. Every question calls the rule again."""
    game, D, _ = new()
    D.decision("act", [0, 1])
    game.chance("gain", stats.uniform(0, 4))
    D.utility(utility)
    return game


def worth(solution):
    return pytest.approx(solution.options("act")[1].value, abs=0.01)


def paying(cost):
    return offer(lambda act, gain: act * (gain - cost()))


@dataclass
class Terms:
    cost: float = 1.0
    calls: int = 0

    def net(self, act, gain):
        self.calls += 1
        return act * (gain - self.cost)

    __call__ = net


@dataclass(slots=True)
class Slotted:
    cost: float


Pair = namedtuple("Pair", "costs name")


def a_global():
    return COST


def a_module():
    module = ModuleType("settings")
    module.cost = 1.0
    return module


def put(*keys):
    def change(thing):
        functools.reduce(lambda inner, key: inner[key], keys[:-1], thing)[keys[-1]] = 5.0

    return change


def assign(thing):
    thing.cost = 5.0


@pytest.mark.parametrize(
    ("make", "read", "change"),
    [
        pytest.param(lambda: {"a": {"cost": 1.0}}, lambda x: x["a"]["cost"], put("a", "cost"), id="dict"),
        pytest.param(lambda: defaultdict(float, a=1.0), lambda x: x["a"] + x["b"], put("a"), id="defaultdict"),
        pytest.param(lambda: [1.0], sum, lambda x: x.append(4.0), id="list"),
        pytest.param(lambda: [1.0] * 1000, lambda x: x[7], put(7), id="long list"),
        pytest.param(lambda: {1.0}, max, lambda x: x.add(5.0), id="set"),
        pytest.param(lambda: Pair([1.0], "a"), lambda x: x.costs[0], put(0, 0), id="namedtuple"),
        pytest.param(lambda: np.ones((3, 3))[:, 1], lambda x: x[1], put(1), id="array"),
        pytest.param(lambda: pd.DataFrame({"c": [1.0]}), lambda x: x.at[0, "c"], put("c"), id="DataFrame"),
        pytest.param(lambda: pd.Series({"c": 1.0}), lambda x: x["c"], put("c"), id="Series"),
        pytest.param(lambda: nx.Graph([(0, 1, {"c": 1.0})]), lambda x: x[0][1]["c"], put(0, 1, "c"), id="graph"),
        pytest.param(Terms, lambda x: x.cost, assign, id="dataclass"),
        pytest.param(Terms, lambda x, name="cost": getattr(x, name), assign, id="getattr"),
        pytest.param(lambda: Slotted(1.0), lambda x: x.cost, assign, id="slots"),
        pytest.param(lambda: SimpleNamespace(cost=1.0), lambda x: x.cost, assign, id="namespace"),
        pytest.param(a_module, lambda x: x.cost, assign, id="module"),
        pytest.param(lambda: {"c": 1.0}.get, lambda x: x("c"), lambda x: put("c")(x.__self__), id="method of a dict"),
        pytest.param(
            lambda: interpolate.make_interp_spline([0, 1], [1.0, 1.0], k=1),
            lambda x: x(0.5),
            lambda x: x.c.fill(5),
            id="spline",
        ),
    ],
)
def test_data_that_changes_in_place_is_kept(make, read, change):
    thing = make()
    game = paying(lambda: read(thing))
    first = game.solve(rng=0)
    change(thing)
    assert worth(first) == 1
    assert worth(game.solve(rng=0)) == -3


@pytest.mark.parametrize(
    "rule",
    [
        pytest.param(lambda terms: lambda act, gain, terms=terms: act * (gain - terms.cost), id="default"),
        pytest.param(lambda terms: lambda act, gain, *, own=terms: act * (gain - own.cost), id="keyword default"),
        pytest.param(lambda terms: functools.partial(Terms.net, terms), id="partial"),
        pytest.param(lambda terms: terms.net, id="bound method"),
        pytest.param(lambda terms: terms, id="callable object"),
        pytest.param(lambda terms: baid.RiskNeutral().of(terms.net), id="of money"),
        pytest.param(lambda terms: lambda act, gain, by={"a": [terms.net]}: by["a"][0](act, gain), id="in a dict"),
        pytest.param(
            lambda terms: lambda act, gain, f=np.vectorize(lambda act: terms.cost, [float]): act * (gain - f(act)),  # noqa: B008
            id="np.vectorize",
        ),
    ],
)
def test_every_kind_of_function_is_kept(rule):
    terms = Terms()
    solution = offer(rule(terms)).solve(rng=0)
    terms.cost = 5.0
    assert worth(solution) == 1


def test_a_global_is_kept_and_may_be_changed_on_purpose(monkeypatch):
    game = paying(a_global)
    first = game.solve(rng=0)
    monkeypatch.setitem(globals(), "COST", 5.0)
    assert (worth(first), worth(game.solve(rng=0)), worth(first)) == (1, -3, 1)


def test_solutions_that_were_made_in_a_loop_are_read_after_it():
    solutions = []
    for cost in 1.0, 2.5, 5.0:
        solutions += [offer(lambda act, gain: act * (gain - cost)).solve(rng=0)]  # noqa: B023
    assert list(map(worth, solutions)) == [1, -0.5, -3]


def test_tables_and_the_parameters_of_distributions_are_kept():
    game, D, _ = new()
    table, trials = np.array([0.0, 2]), [0.5, 0.5]
    D.decision("act", [0, 1])
    game.chance("count", stats.poisson_binom(trials))
    game.chance("noise", stats.norm())
    D.utility(table, ["act"])
    D.utility(lambda count, noise: count + noise)
    solution = game.solve(rng=0)
    table[1], trials[0] = 9, 1
    assert worth(solution) == 3


def test_every_question_keeps_its_answer(tmp_path):
    def answers(change):
        game, D, A = new()
        terms = {"noise": 1.0, "cost": 1.0, "prize": 2.0, "most": 1, "belief": 0.3}
        game.chance("base", 0.0)
        game.chance("threat", lambda base: stats.norm(base, terms["noise"]))
        D.decision("act", [0, 1], observes=["threat"], allowed=lambda act: act <= terms["most"])
        A.uncertain("nerve", {0.5: 0.5, 2.0: 0.5})
        A.decision("attack", [0, 1])
        A.believes("act", lambda: {1: terms["belief"], 0: 1 - terms["belief"]})
        A.utility(lambda attack, act, nerve: attack * (nerve * terms["prize"] * (1 - act) - 1))
        D.utility(lambda act, attack, threat: -act * terms["cost"] - (1 - act) * attack * np.exp(threat))
        solution = game.solve(rng=0)
        policy, score = solution.policy("act"), solution.evaluate({"act": lambda threat: 1 * (threat > terms["cost"])})
        profile = solution.risk_profile(lambda threat: threat * terms["prize"])
        if change:
            terms.update(noise=3.0, cost=0.1, prize=9.0, most=0, belief=0.9)
        return (
            solution.expected_utility,
            policy(np.linspace(-2, 2, 9)).tolist(),
            solution.options("act", threat=1.0),
            solution.forecast("attack"),
            score.forecast("act"),
            profile.quantile(0.9),
            solution.evaluate({"act": 1}, known=True).value,
            solution.sample(3)["her utility"].tolist(),
            str(solution.sweep("base", [0.5], decision=None)),
        )

    assert answers(change=True) == answers(change=False)


def test_a_broadcast_array_is_kept_without_being_expanded():
    costs = np.ones(1)
    table = np.broadcast_to(costs, (10**6, 10**6))
    solution = paying(lambda: table[5, 5]).solve(rng=0)
    costs[0] = 5.0
    assert worth(solution) == 1


@pytest.mark.parametrize("view", [dict.values, MappingProxyType])
def test_a_view_of_a_dict_is_watched(view):
    seen = view(costs := {1.0: 1.0})
    solution = paying(lambda: sum(seen)).solve(rng=0)
    assert worth(solution) == 1
    costs[4.0] = 4.0
    with pytest.raises(baid.ModelError, match=r"seen\S* has changed"):
        worth(solution)


def test_a_variable_that_a_pandas_query_names_is_kept(monkeypatch):
    frame = pd.DataFrame({"cost": [1.0, 4.0]})
    solution = paying(lambda: frame.query("cost <= @COST")["cost"].sum()).solve(rng=0)
    monkeypatch.setitem(globals(), "COST", 5.0)
    assert worth(solution) == 1


def test_a_cache_and_a_count_of_calls_do_no_harm():
    cache, terms, calls = {}, Terms(), 0

    @functools.cache
    def slow(act):
        return act

    def utility(act, gain):
        nonlocal calls
        calls += 1
        return terms.net(cache.setdefault(act, slow(act)), gain)

    game = offer(utility)
    first, second = game.solve(rng=0), game.solve(rng=1)
    assert terms.calls == calls > 0
    assert (worth(first), worth(second)) == (1, 1)
    assert first.compare({"same": game})["same"].difference.value == pytest.approx(0)


class Counted:
    calls, cache = 0, {}

    def __call__(self, act, gain):
        Counted.calls += 1
        self.cache[np.shape(gain)] = True
        return act * (gain - 1)


def test_a_count_that_cannot_be_copied_does_no_harm():
    game = offer(Counted())
    first, second = game.solve(rng=0), game.solve(rng=1)
    assert [worth(solution) for solution in (first, second, first)] == [1, 1, 1]
    assert first.options("act", gain=3.0)[1].value == 2


class Prices:
    cost = 1.0

    def __init__(self):
        self.opening = COST

    @property
    def current(self):
        return COST


def locked():
    with LOCK:
        return COST


@pytest.mark.parametrize(
    ("cost", "name"),
    [
        (lambda: Prices.cost, "Prices.cost"),
        (lambda prices=Prices(): prices.current, "COST"),  # noqa: B008
        (functools.lru_cache(0)(a_global), "COST"),
        (locked, "COST"),
    ],
)
def test_what_cannot_be_copied_is_refused_by_name(cost, name, monkeypatch):
    solution = paying(cost).solve(rng=0)
    with monkeypatch.context() as patch:
        patch.setattr(Prices, "cost", 5.0)
        patch.setitem(globals(), "COST", 5.0)
        with pytest.raises(baid.ModelError, match=f"^{name} has changed since"):
            solution.options("act")
    assert worth(solution) == 1


def test_a_variable_that_only_a_constructor_reads_may_change(monkeypatch):
    prices = Prices()
    solution = paying(lambda: prices.opening).solve(rng=0)
    monkeypatch.setitem(globals(), "COST", 5.0)
    assert worth(solution) == 1


class Site:
    def __init__(self, value):
        self.value = value


class Level(Enum):
    LOW, HIGH = 1, 2


def test_objects_that_are_states_stay_themselves():
    game, D, _ = new()
    gate, roof, marker = Site(1), Site(2), object()
    bonus, chosen = {gate: 10, roof: 0, Level.HIGH: 100, Level.LOW: 0}, [marker]
    D.decision("site", [gate, roof])
    game.chance("level", {Level.LOW: 0.5, Level.HIGH: 0.5})
    game.chance("noise", stats.norm())
    D.utility(lambda site, level, noise: site.value + bonus[site] + bonus[level] + (chosen[0] is marker) + 0 * noise)
    solution = game.solve(rng=0)
    bonus[gate] = -10
    assert solution.options("site")[gate].value == pytest.approx(62)
    gate.value = 7
    with pytest.raises(baid.ModelError, match="value has changed since"):
        solution.sample(1)


def test_a_rule_may_use_a_connection():
    database = sqlite3.connect(":memory:", check_same_thread=False)
    assert worth(paying(lambda: database.execute("select 1").fetchone()[0]).solve(rng=0)) == 1
    database.close()


@pytest.mark.parametrize("cost", [a_global, locked])
def test_a_worker_gets_the_values_that_were_solved_for(cost):
    terms = Terms(0.5)
    solution = offer(lambda act, gain: terms.net(act, gain) - cost()).solve(rng=0)
    terms.cost = threading.Lock()
    rule = cloudpickle.loads(cloudpickle.dumps(solution._structure.nodes["her utility"].rule))
    assert rule.by_position()(1, 2.0) == 0.5


def test_a_normal_distribution_keeps_its_parameters_in_copies_and_on_workers():
    roads = nx.Graph([(0, 1, {"toll": stats.Normal(mu=5.0, sigma=1)})])
    solution = paying(lambda: roads[0][1]["toll"].mean()).solve(rng=0)
    assert worth(solution) == -3
    assert cloudpickle.loads(cloudpickle.dumps(2 * roads[0][1]["toll"])).mean() == 10


def test_a_scenario_that_could_mean_either_value_is_refused():
    terms = {"cost": 1.0}
    game = paying(lambda: terms["cost"])
    solution = game.solve(rng=0)
    with pytest.raises(baid.ModelError, match=r"^terms\['cost'\] has changed since"):
        solution.sweep(lambda cost: terms.update(cost=cost) or game, [0.5, 1.5])


def test_each_scenario_of_a_sweep_keeps_its_own_values():
    terms = {"cost": 1.0}

    def build(cost):
        terms["cost"] = cost
        return paying(lambda: terms["cost"])

    points = build(1.0).solve(rng=0).sweep(build, [0.5, 1.5])
    assert [point.expected_utility.value for point in points] == pytest.approx([1.5, 0.5], abs=0.01)
