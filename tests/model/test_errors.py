"""A faulty or oversized model is refused, in a message that names the node, the values at fault and the remedy."""

import contextlib
import dataclasses
import inspect
import math

import networkx as nx
import numpy as np
import pytest
from scipy import stats

import baid
from baid.examples import airport, effort, marshals, wildcatter


@contextlib.contextmanager
def refused(*phrases, kind=baid.ModelError):
    with pytest.raises(kind) as caught:
        yield
    assert [phrase for phrase in phrases if phrase not in str(caught.value)] == [], str(caught.value)


@pytest.fixture
def game():
    """A sound game, to which each test adds one fault."""
    game = baid.Diagram()
    game.defender.decision("guard", ["low", "high"])
    game.attacker.decision("attack", [0, 1], observes=["guard"])
    game.defender.utility(lambda guard, attack: -(guard == "high") - 5 * attack)
    game.attacker.utility(lambda guard, attack: attack * (1 if guard == "low" else -1))
    return game


def test_the_game_is_sound(game):
    assert game.solve().decide("guard") == "high"


def test_a_cycle(game):
    game.chance("hen", lambda egg: egg)
    game.chance("egg", lambda hen: hen)
    with refused("cycle", "'hen' -> 'egg'", "Remove one of these arcs"):
        game.solve()


def test_decisions_that_are_added_out_of_order(game):
    game.defender.decision("second", [0, 1], observes=["first"])
    game.defender.decision("first", [0, 1])
    with refused("'second' was added before 'first'", "in the order they are taken"):
        game.solve()


def test_a_misspelt_parent(game):
    game.chance("alarm", lambda atack: atack)
    with refused("'alarm' names 'atack'", "Did you mean 'attack'?"):
        game.solve()


@pytest.mark.parametrize(
    ("rule", "phrases"),
    [
        (lambda attack: {0: 0.5, 1: 0.4 if attack else 0.5}, ["attack=1", "sum to 0.9", "must sum to 1"]),
        (lambda attack: {0: 0.5, 1: 0.5 + 2e-4 * attack}, ["attack=1", "sum to 1.0002"]),
        (lambda attack: stats.bernoulli(1.2 * attack), ["attack=1", "1.2", "between 0 and 1"]),
        (lambda attack: stats.binom(3, 1.2 * attack), ["attack=1", "Check the distribution's parameters"]),
        (lambda attack: stats.Binomial(n=3, p=0.5 + attack), ["attack=1", "Check the distribution's parameters"]),
        (lambda attack: stats.norm(0, 0.5 - attack), ["attack=1", "Check the distribution's parameters"]),
        (lambda attack: {0: 1, 1: math.nan if attack else 0}, ["attack=1", "NaN"]),
        (lambda guard: {"low": 1}[guard], ["guard='high'", "KeyError"]),
        (lambda attack: stats.multivariate_normal([0, 0]), ["attack=0", "one-dimensional"]),
    ],
)
@pytest.mark.parametrize("side", ["rule", "attacker"])
def test_a_rule_that_gives_no_distribution(game, rule, phrases, side):
    game.chance("alarm", **{"rule": 0, side: rule})
    game.attacker.utility(lambda alarm: alarm)
    with refused("'alarm'", *phrases):
        game.solve(rng=0)


def test_probabilities_that_miss_one_by_rounding_are_mended(game):
    game.chance("die", {1: 0.33333, 2: 0.33333, 3: 0.33333})
    assert game.solve().forecast("die") == pytest.approx(dict.fromkeys([1, 2, 3], 1 / 3), abs=1e-12)


def test_an_unknown_state(game):
    game.chance("alarm", lambda attack: {"rnig" if attack else "quiet": 1}, states=["quiet", "ring"])
    with refused("'alarm'", "unknown state 'rnig'", "attack=1", "'quiet', 'ring'"):
        game.solve()


def test_a_table_of_the_wrong_shape(game):
    game.chance("alarm", np.full((3, 2), 0.5), parents=["attack"])
    with refused("'alarm'", "(3, 2)", "(2, 2)", "parents=[...]"):
        game.solve()


@pytest.mark.parametrize(
    ("value", "phrase"), [(math.nan, "finite number"), (-math.inf, "finite number"), (None, "a number was due")]
)
def test_a_utility_that_is_no_number(game, value, phrase):
    game.defender.utility(lambda guard, attack: value if guard == "high" and attack else 0, name="fine")
    with refused("'fine'", "guard='high', attack=1", phrase):
        game.solve()


def test_a_utility_that_fails_only_for_some_types(game):
    game.attacker.uncertain("wealth", stats.norm(3, 1))
    game.attacker.utility(lambda attack, wealth: attack * np.log(wealth), name="comfort")
    with refused("'comfort'", "wealth=-", "finite number"):
        game.solve(types=16_384, rng=0)


def test_no_allowed_option(game):
    game.defender.decision("chase", [0, 1], observes=["attack"], allowed=lambda chase, attack: chase < attack)
    with refused("'chase'", "allows no option when attack=0", "Allow at least one"):
        game.solve()


def test_an_allowed_rule_that_names_what_is_not_observed(game):
    game.defender.decision("chase", [0, 1], allowed=lambda chase, attack: chase <= attack)
    with refused("'chase' names 'attack'", "observes=[...]"):
        game.solve()


def test_a_dirichlet_in_a_rule_of_hers(game):
    game.chance("alarm", baid.Dirichlet({0: 1, 1: 1}))
    with refused("'alarm'", "both share", "chance node", "hers alone", "attacker=baid.Dirichlet"):
        game.solve()


def test_around_on_a_continuous_node(game):
    game.chance("delay", stats.expon(), attacker=baid.Around(10))
    with refused("'delay'", "not finite", "uncertain quantity"):
        game.solve()


def test_his_type_limits_his_options_through_a_copy():
    def spending(name, observes):
        game = baid.Diagram()
        game.attacker.uncertain("cash", {1: 0.3, 2: 0.7})
        game.derived("seen_cash", baid.Rule(lambda value: value, ["cash"]))
        game.attacker.decision("spend", [1, 2], observes, baid.Rule(lambda spend, cash: spend <= cash, ["spend", name]))
        game.attacker.utility(lambda spend: spend)
        return game.solve().forecast("spend")

    with refused("names the uncertain quantity 'cash'", "game.derived('seen_cash'"):
        spending("cash", [])
    assert spending("seen_cash", ["seen_cash"])[2] == pytest.approx(0.7)


def test_she_cannot_observe_his_type(game):
    game.attacker.uncertain("nerve", {0: 0.5, 1: 0.5})
    game.defender.decision("chase", [0, 1], observes=["nerve"])
    with refused("'chase' observes the uncertain quantity 'nerve'", "a chance node whose rule names it"):
        game.solve()


def test_an_uncertain_quantity_that_names_a_continuous_node(game):
    game.chance("wind", stats.norm())
    game.attacker.uncertain("drift", lambda wind: stats.norm(wind))
    with refused("'drift' names 'wind', which is not finite", "in the rules that use it"):
        game.solve()


def test_a_random_derived_value_or_utility(game):
    game.derived("noise", lambda attack: stats.norm(attack))
    with refused("'noise' is random", "game.chance('noise', ...)"):
        game.solve()
    other = baid.Diagram()
    other.defender.utility(lambda rng: rng.random(), name="luck")
    with refused("'luck' takes rng", "chance node"):
        other.solve()


def test_observing_a_simulator_of_hidden_values(game):
    game.chance("signal", lambda attack, rng: rng.normal(attack))
    game.defender.decision("chase", [0, 1], observes=["signal"])
    game.defender.utility(lambda chase, attack: chase * (2 * attack - 1))
    with refused("'signal'", "no likelihood", "binned"):
        game.solve(rng=0)


def test_the_exact_method_on_a_continuous_node():
    with refused("'defence'", "continuous", 'method="auto"'):
        effort.game.solve(method="exact")


def test_a_rule_of_his_that_could_be_read_by_name_or_by_position(game):
    game.chance("alarm", lambda seen: seen, parents=["attack"], attacker=lambda guard: int(guard == "high"))
    with refused("'alarm'", "['guard'], by name", "['attack'], by position", "baid.Rule(function, parents)"):
        game.solve()


@pytest.fixture
def chase(game):
    """She may give chase if she hears an alarm, and neither side sees the other's move."""
    game.chance("alarm", lambda attack: stats.bernoulli(0.1 + 0.8 * attack))
    game.defender.decision("chase", [0, 1], observes=["alarm"], allowed=lambda chase, alarm: chase <= alarm)
    game.chance("caught", lambda chase, attack: chase * attack)
    game.defender.utility(lambda chase, caught: 3 * caught - chase)
    game.attacker.utility(lambda caught: -caught)
    return game


def test_a_missing_belief_is_asked_for_and_the_line_shown_mends_it(chase):
    line = "A.believes('chase', baid.LevelK(1))"
    with refused("'attack'", "'chase'", "rely on each other", line):
        chase.solve()
    assert line in str(chase.schedule())
    exec(line, {"A": chase.attacker, "baid": baid})
    assert chase.solve().decide("guard") == "high"


@pytest.mark.parametrize(
    ("belief", "phrases"),
    [
        ({0: 0.5, 1: 0.5}, ["weight to 1, which is not allowed when alarm=0", "a rule of 'alarm'"]),
        (baid.Dirichlet({0: 1, 1: 1}), ["weight to 1, which is not allowed when alarm=0"]),
        ({0: 0.5, "run": 0.5}, ["unknown state 'run'", "0, 1"]),
        (lambda alarm: baid.Dirichlet({0: 1, 1: -alarm / 2}), ["alarm=1", "weights"]),
        (lambda alarm: baid.Dirichlet({0: alarm}), ["alarm=0", "weights"]),
        (lambda caught: 0, ["'caught'", "depends on that decision"]),
        (lambda alram: 0, ["'alram'", "Did you mean 'alarm'?"]),
    ],
)
def test_a_faulty_belief(chase, belief, phrases):
    chase.attacker.believes("chase", belief)
    with refused("belief about 'chase'", *phrases):
        chase.solve()


def test_a_belief_about_his_own_move(game):
    game.attacker.believes("attack", baid.LevelK(1))
    with refused("'attack'", "not one of her decisions ('guard')"):
        game.solve()


@pytest.mark.parametrize(
    ("call", "phrases"),
    [
        (lambda game: game.chance("guard", 0), ["already a node named 'guard'"]),
        (lambda game: game.chance("rng", 0), ["'rng'", "random generator"]),
        (lambda game: game.chance("x", lambda a, b: a, parents=["guard"]), ["'x'", "one argument for each parent"]),
        (lambda game: game.defender.decision("x", []), ["'x'", "at least one"]),
        (lambda game: game.defender.decision("x", [1, 2, 1]), ["'x'", "1 twice"]),
        (lambda game: game.defender.decision("x", "abc"), ["'x'", "must be a list"]),
        (lambda game: game.defender.decision("x", [[1], [2]]), ["'x'", "[1]", "Use a tuple"]),
        (lambda game: [game.attacker.believes("guard", "low") for _ in "12"], ["'guard'", "one belief for each"]),
        (lambda _: baid.LevelK(0), ["from 1 up, not 0"]),
        (lambda _: baid.LevelK(2, start="low"), ["LevelK(2)", "odd k"]),
        (lambda _: baid.Around(0), ["positive number, not 0"]),
        (lambda _: baid.Dirichlet([1, 2]), ["dict of states", "[1, 2]"]),
        (lambda _: baid.Interval(1, 0), ["Interval(1, 0)", "low end first"]),
        (lambda _: baid.Interval(0, math.inf), ["finite number, not inf"]),
        (lambda _: baid.Budget(["a", "a"], 1), ["different names"]),
        (lambda _: baid.Subset({"lock": -1}, 1), ["'lock'", "from 0 up, not -1"]),
    ],
)
def test_a_faulty_call_fails_at_once(game, call, phrases):
    with refused(*phrases):
        call(game)


def test_an_error_knows_the_line_that_stated_the_node(game):
    line = inspect.currentframe().f_lineno + 1
    game.chance("alarm", {0: 0.5})
    with pytest.raises(baid.ModelError) as caught:
        game.solve()
    assert caught.value.where == (__file__, line)


def test_too_many_draws_for_one_type(game):
    for name in "xy":
        game.defender.decision(name, range(1100))
    game.attacker.uncertain("taste", lambda x, y: stats.norm())
    with refused("'taste'", "['x', 'y']", "fewer nodes", kind=baid.LimitError):
        game.solve()


def test_too_many_items():
    with refused("20,001 items", "Group some", kind=baid.LimitError):
        baid.Budget([str(i) for i in range(20_001)], 1)


@pytest.mark.parametrize(
    ("question", "phrases"),
    [
        (lambda s: s.decide("reinforce"), ["'reinforce'", "depends on 'spotted'", "spotted=..."]),
        (lambda s: s.decide("timing"), ["'timing' is not one of her decisions", "solution.forecast"]),
        (lambda s: s.policy("patrol"), ["Did you mean 'patrols'?"]),
        (lambda s: s.decide("patrols", patrols=4), ["'patrols'", "cannot be given"]),
        (lambda s: s.forecast("timing", patrols=3), ["'patrols' has no state 3", "0, 2, 4"]),
        (lambda s: s.forecast("timing", spoted=1), ["'spoted'", "Did you mean 'spotted'?"]),
        (lambda s: s.forecast("value"), ["'value' is not finite", "solution.sample(n)"]),
        (lambda s: s.forecast("her utility"), ["is a utility", "solution.sample(n)"]),
        (lambda s: s.forecast("damage", timing="stay", spotted=1), ["impossible", "timing='stay', spotted=1"]),
        (lambda s: s.decide("reinforce", access=0, spotted=1), ["impossible", "access=0, spotted=1"]),
        (lambda s: s.options("reinforce", access=0, spotted=1), ["impossible", "access=0, spotted=1"]),
        (lambda s: s.sample(5, access=0, spotted=1), ["impossible", "access=0, spotted=1"]),
        (lambda s: s.forecast("damage", reinforce="cargo", spotted=0), ["impossible", "reinforce='cargo'"]),
        (lambda s: s.policy("reinforce")(spotted=1), ["depends on 'patrols'"]),
        (lambda s: s.policy("reinforce")(patrols=4, spotted=1, spoted=0), ["'spoted'", "Did you mean"]),
        (lambda s: s.chains("patrols"), ["'patrols'", 'method="aps"']),
    ],
)
def test_a_faulty_question(question, phrases):
    solution = airport.game.solve(types=256, rng=0)
    with refused(*phrases):
        question(solution)


def test_a_continuous_decision_needs_points_within_its_range():
    game = baid.Diagram()
    game.defender.decision("effort", baid.Interval(0, 1))
    game.defender.utility(lambda effort: effort)
    solution = game.solve(rng=0)
    with refused("'effort'", "options('effort', [...])"):
        solution.options("effort")
    with refused("'effort'", "from 0.0 to 1.0, not 2"):
        solution.options("effort", [2])


@pytest.mark.parametrize("setting", [{"types": 0}, {"types": 2.5}, {"method": "mcmc"}, {"ties": "any"}, {"n_jobs": 0}])
def test_a_bad_setting(setting):
    ((name, value),) = setting.items()
    with refused(name, repr(value), kind=ValueError):
        marshals.game.solve(**setting)


def test_nodes_and_the_graph_are_read_only():
    with pytest.raises(dataclasses.FrozenInstanceError):
        wildcatter.game.nodes["test"].options = ("yes",)
    with pytest.raises(TypeError):
        wildcatter.game.nodes["other"] = None
    with pytest.raises(nx.NetworkXError):
        wildcatter.game.graph.add_edge("oil", "test")
