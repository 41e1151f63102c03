"""Each model of the attacker, against a closed form or a plain calculation."""

import itertools
import math

import numpy as np
import pytest
from scipy import integrate, special, stats

import baid
from baid.examples import airport, marshals, piracy, protocols

METHODS = pytest.mark.parametrize("method", ["exact", "mc", "aps"])
BLOCKS = pytest.mark.parametrize("sequential", [True, False], ids=["sequential", "simultaneous"])
HERS = np.array([[0.0, -6, -3], [-1, -2, -4]])
HIS = np.array([[0.0, 3, 1], [0, -1, 1.5]])


def near(estimate, truth, slack=1e-9):
    return abs(estimate.value - truth) <= 4 * estimate.stderr + slack


def matrix(sequential, hers=HERS, his=HIS, belief=True):
    game = baid.Diagram()
    game.defender.decision("d", range(len(hers)))
    game.attacker.decision("a", range(len(hers[0])), observes=["d"] * sequential)
    game.defender.utility(np.array(hers), ["d", "a"])
    game.attacker.utility(np.array(his), ["d", "a"])
    if belief and not sequential:
        game.attacker.believes("d", {0: 0.25, 1: 0.75})
    return game


def moves(solution, **given):
    return np.array(list(solution.forecast("a", **given).values()))


def weighed(sequential, d):
    return HIS[d] if sequential else np.array([0.25, 0.75]) @ HIS


# Bounded rationality


@METHODS
@BLOCKS
def test_a_quantal_attacker_chooses_by_logit(method, sequential):
    game = matrix(sequential)
    game.attacker.responds(baid.Quantal(1.5))
    solution = game.solve(method=method, rng=0)
    for d, estimate in solution.options("d").items():
        shares = special.softmax(1.5 * weighed(sequential, d))
        assert moves(solution, d=d) == pytest.approx(shares, abs=0.003)
        assert near(estimate, shares @ HERS[d], 0.002)


@METHODS
def test_the_precision_may_be_uncertain(method):
    game = matrix(True)
    game.attacker.uncertain("care", stats.uniform(0, 3))
    game.attacker.responds(baid.Quantal("care"))
    truth = integrate.quad(lambda care: special.softmax(care * HIS[1]) @ HERS[1], 0, 3)[0] / 3
    assert near(game.solve(types=1024, method=method, rng=0).options("d")[1], truth)


@pytest.mark.parametrize("redraw", [False, True])
def test_a_quantal_attacker_expects_his_own_later_errors(redraw):
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    A.responds(baid.Quantal(1))
    A.uncertain("prize", {1: 0.5, 3: 0.5})
    A.decision("enter", [0, 1])
    A.decision("steal", [0, 1], allowed=lambda steal, enter: enter or not steal)
    A.utility(lambda enter, steal, prize: prize * steal - enter)
    D.utility(lambda steal: -steal)
    prize = np.array([1, 3])
    steals = special.expit(prize)
    enters = special.expit(prize * steals - 1)
    truth = enters.mean() * steals.mean() if redraw else (enters * steals).mean()
    assert game.solve(redraw=redraw).expected_utility.value == pytest.approx(-truth)


def test_a_quantal_attacker_who_sees_a_continuous_choice():
    game = baid.Diagram()
    game.defender.decision("wall", baid.Interval(0, 6))
    game.attacker.decision("attack", [0, 1], observes=["wall"])
    game.attacker.responds(baid.Quantal(2))
    game.attacker.utility(lambda wall, attack: attack * (2 - wall))
    game.defender.utility(lambda wall, attack: -wall - 10 * attack)
    walls = np.linspace(0, 6, 60_001)
    best = walls[(-walls - 10 * special.expit(2 * (2 - walls))).argmax()]
    assert game.solve(rng=0).decide("wall") == pytest.approx(best, abs=1e-3)


@pytest.mark.parametrize("behaviour", [baid.Quantal(1), baid.Prospect()])
@pytest.mark.parametrize("doubt", [0, 0.1])
def test_a_surprise_is_noted_however_he_weighs_his_options(behaviour, doubt):
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    D.decision("d", [0, 1])
    game.derived("sign", lambda d: d)
    A.decision("a", [0, 1], observes=["sign"])
    A.believes("d", {0: 1 - doubt, 1: doubt})
    A.responds(behaviour)
    A.utility(lambda a, d: a * d)
    D.utility(lambda a, d: a + d)
    assert ("believes impossible" in " ".join(game.solve().notes)) == (not doubt)


def prospect_of(lottery, reference):
    """Tversky and Kahneman's value of {outcome: probability}, term by term."""

    def weight(p, power):
        return p**power / (p**power + max(1 - p, 0) ** power) ** (1 / power)

    total = 0
    for outcome, p in lottery.items():
        sign, power, size = (1, 0.61, 1) if outcome > reference else (-1, 0.69, 2.25)
        beyond = sum(q for other, q in lottery.items() if sign * other > sign * outcome)
        total += sign * size * abs(outcome - reference) ** 0.88 * (weight(beyond + p, power) - weight(beyond, power))
    return total


LOTTERIES = [{1: 1.0}, {0: 0.98, 40: 0.02}, {-5: 0.4, 6: 0.6}, {-2: 0.1, 1: 0.6, 3: 0.3}, {-9: 0.3, 5: 0.7}]


@METHODS
@BLOCKS
@pytest.mark.parametrize("reference", [0, 4])
def test_a_prospect_theory_attacker(method, sequential, reference):
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    D.decision("toll", [0, 3])
    A.decision("a", range(len(LOTTERIES)), observes=["toll"] * sequential)
    game.chance("gain", lambda a: LOTTERIES[a])
    A.utility(lambda gain: gain)
    A.utility(lambda toll: -toll)
    D.utility(lambda toll, a: -toll * a)
    A.believes("toll", {0: 0.5, 3: 0.5})
    A.responds(baid.Prospect(reference))
    solution = game.solve(method=method, rng=0)
    for toll in 0, 3:
        values = []
        for lottery in LOTTERIES:
            whole = {}
            for (gain, p), paid in itertools.product(lottery.items(), [toll] if sequential else [0, 3]):
                whole[gain - paid] = whole.get(gain - paid, 0) + p / (1 if sequential else 2)
            values.append(prospect_of(whole, reference))
        assert moves(solution, toll=toll)[np.argmax(values)] == 1


def test_prospect_theory_without_its_biases_is_rational():
    game = airport.game.replace()
    game.attacker.responds(baid.Prospect(0, 1, 1, 1, 1))
    ours, theirs = (g.solve(types=256, rng=0).expected_utility.value for g in (game, airport.game))
    assert ours == pytest.approx(theirs)


@METHODS
@BLOCKS
def test_an_attacker_who_follows_a_rule_needs_no_belief(method, sequential):
    game = matrix(sequential, belief=False)
    game.attacker.uncertain("habit", {1: 0.3, 2: 0.7})
    rule = (lambda d, habit: habit if d else 0) if sequential else (lambda habit: {0: 0.5, habit: 0.5})
    game.attacker.responds(baid.Follows({"a": rule}))
    truth = [0, 0.3, 0.7] if sequential else [0.5, 0.15, 0.35]
    assert near(game.solve(method=method, rng=0).options("d")[1], truth @ HERS[1])


def test_a_rule_for_a_continuous_move():
    game = baid.Diagram()
    game.attacker.decision("effort", baid.Interval(0, 2))
    game.attacker.utility(lambda effort: -((effort - 0.5) ** 2))
    game.attacker.responds(baid.Mixture([baid.Follows({"effort": stats.uniform(1, 1)}), baid.Rational()], [0.2, 0.8]))
    game.defender.decision("guard", baid.Interval(0, 2))
    game.defender.utility(lambda guard, effort: -((guard - effort) ** 2))
    assert game.solve(rng=0).decide("guard") == pytest.approx(0.7, abs=0.01)


# Uncertain thinking


@METHODS
@BLOCKS
def test_a_mixture_of_behaviours(method, sequential):
    game = matrix(sequential)
    kinds = {"sharp": baid.Rational(), "sloppy": baid.Quantal(1), "stubborn": baid.Follows({"a": 1})}
    game.attacker.responds(baid.Mixture(kinds, [0.5, 0.3, 0.2], name="kind"))
    solution, worth = game.solve(method=method, rng=0), weighed(sequential, 1)
    parts = np.array([0.5 * (worth == worth.max()), 0.3 * special.softmax(worth), [0, 0.2, 0]])
    assert moves(solution, d=1) == pytest.approx(parts.sum(0), abs=0.003)
    assert list(solution.forecast("kind", d=1, a=1).values()) == pytest.approx(
        parts[:, 1] / parts[:, 1].sum(), abs=0.01
    )


def test_the_parts_of_a_mixture_keep_their_labels():
    game = matrix(True)
    game.attacker.responds(baid.Mixture({7: baid.Follows({"a": 2}), 3: baid.Follows({"a": 0})}, [0.9, 0.1]))
    assert moves(game.solve()) == pytest.approx([0.1, 0, 0.9])
    assert moves(game.replace(behaviour=3).solve()) == pytest.approx([1, 0, 0])


@METHODS
def test_a_poisson_mix_of_levels(method):
    """Levels 1, 4 and 5 board long haul, and their values for her are listed with the marshals case."""
    game = marshals.game.replace(guard=baid.Mixture.poisson(1.5))
    low, middle, high = [-11.7, -12.0, -3.1], [-8.34, -1.92, -9.34], [-14.5, -14.8, -3.5]
    shares = stats.poisson.pmf(range(1, 7), 1.5)
    truth = shares @ [low, middle, middle, high, high, middle] / shares.sum()
    assert all(map(near, game.solve(method=method, rng=0).options("guard").values(), truth))


def test_a_mixture_of_stated_beliefs_and_a_dirichlet():
    game = matrix(False, belief=False)
    game.attacker.believes("d", baid.Mixture([{0: 1}, baid.Dirichlet({0: 1, 1: 1})], [0.4, 0.6]))
    forecast = game.solve(rng=0).forecast("a")  # he takes 1 if his chance of d = 0 is above 5/9
    assert abs(forecast[1] - (0.4 + 0.6 * 4 / 9)) < 4 * forecast.stderr[1]


def bluff():
    """She will give in once he has attacked, and he attacks if he is at least 80% sure of it."""
    game = baid.Diagram()
    game.attacker.decision("a", [0, 1])
    game.defender.decision("fight", [0, 1], observes=["a"])
    game.defender.utility(lambda a, fight: -a - 2 * a * fight)
    game.attacker.utility(lambda a, fight: a * (1 - 5 * fight))
    return game


@METHODS
def test_he_anticipates_her_with_an_uncertain_error_rate(method):
    game = bluff()
    game.attacker.uncertain("slip", stats.uniform(0, 1))
    game.attacker.believes("fight", baid.Anticipation("slip"))
    assert near(game.solve(types=1024, method=method, rng=0).expected_utility, -0.4)


def test_anticipation_as_one_belief_among_others():
    game = bluff()
    game.attacker.believes("fight", baid.Mixture([baid.Anticipation(), baid.LevelK(1)], [0.3, 0.7]))
    assert game.solve().expected_utility.value == pytest.approx(-0.3)


def test_the_table_of_levels_shows_a_cycle_or_a_rest():
    table = marshals.game.levels(8)
    assert [row.option for row in table.values()][:6] == [
        "long haul",
        *["regional"] * 2,
        *["long haul"] * 2,
        "regional",
    ]
    assert (table.start, table.period) == (1, 4)
    assert "cycle" in repr(table)
    dominant = matrix(False, [[0, -1], [-2, -4]], [[0, 1], [1, -2]], belief=False).levels(6)
    assert (dominant.period, "settle" in repr(dominant)) == (1, True)


# Complete information


@METHODS
def test_complete_information_on_protocols(method):
    solution = protocols.game.solve(complete_information=True, method=method, rng=0)
    assert solution.decide("protocol") == 8
    assert near(solution.options("protocol")[8], -1.1972, 1e-4)
    assert near(solution.options("protocol")[9], -1.2214, 1e-4)


def test_what_common_knowledge_would_cost_her():
    both = protocols.game.solve(rng=0).against_complete_information()
    assert near(both.cost, 1.56374 - 1.22935, 1e-5)
    assert all(word in repr(both) for word in ("protocol", "8", "9", "-1.197", "cost"))


def test_with_complete_information_he_anticipates_her_and_breaks_ties_as_asked():
    game = bluff()
    game.attacker.believes("fight", {1: 1})
    assert [game.solve(complete_information=flag).expected_utility.value for flag in (False, True)] == [0, -1]
    game = baid.Diagram()
    game.attacker.uncertain("taste", stats.norm(0, 1))
    game.attacker.decision("a", [0, 1])
    game.attacker.utility(lambda a, taste: a * taste)
    game.defender.utility(lambda a: -a)
    assert [game.solve(complete_information=True, ties=t).expected_utility.value for t in ("best", "worst")] == [0, -1]


@pytest.mark.parametrize("example", [airport, piracy, marshals], ids=lambda example: example.__name__)
def test_complete_information_leaves_one_attacker(example):
    solution = example.game.solve(complete_information=True)
    assert (solution.types, solution.expected_utility.stderr) == (1, 0)
    assert ("equilibrium" in " ".join(solution.notes)) == (example is not piracy)


@pytest.mark.parametrize("constant", [False, True])
def test_with_complete_information_a_dirichlet_is_at_its_mean(constant):
    def hit(guards, force):
        if force < guards:
            return {0: 1.0, 1: 0.0}
        return baid.Dirichlet({0: 1 + guards, 1: min(force, 12)})

    def chance(guards, force):
        return 0.75 if constant else (force >= guards) * min(force, 12) / (1 + guards + min(force, 12))

    game = baid.Diagram()
    game.defender.decision("guards", range(20))
    game.attacker.decision("force", range(20), observes=["guards"])
    game.chance(
        "hit",
        {0: 0.5, 1: 0.5},
        attacker=baid.Dirichlet({0: 1, 1: 3}) if constant else baid.Rule(hit, ["guards", "force"]),
    )
    game.attacker.utility(lambda hit, force: hit - force / 37)
    game.defender.utility(lambda force, guards: -force - guards / 3)
    solution = game.solve(complete_information=True)
    options = solution.attacker.options("force", guards=3)
    assert [options[force].value for force in range(20)] == pytest.approx([chance(3, f) - f / 37 for f in range(20)])
    assert solution.types == 1
    assert not solution.notes


def test_a_quantity_that_rests_on_another_goes_to_its_own_mean():
    game = baid.Diagram()
    game.attacker.uncertain("x", stats.norm(0, 1))
    game.attacker.uncertain("y", lambda x: np.exp(x))
    game.defender.utility(lambda y: y)
    assert game.solve(complete_information=True).expected_utility.value == pytest.approx(math.exp(0.5), rel=1e-3)


def test_a_quantity_that_is_not_in_doubt_needs_no_mean():
    game = baid.Diagram()
    game.attacker.types({"gang": ["north", "south"], "door": [0, 1]})
    game.attacker.decision("a", [0, 1])
    game.attacker.utility(lambda a, gang, door: a * (gang == "south") * [-1, 1][door] - a / 2)
    game.defender.utility(np.array([0, -3]), ["door"])
    with pytest.raises(baid.ModelError, match="'gang' is one of"):
        game.solve(complete_information=True)
    with pytest.raises(baid.ModelError, match="'door' is an axis of a table"):
        game.replace(gang="south").solve(complete_information=True)
    game.incidents([{"a": 1}])
    for known in game, game.replace(gang="south"):
        solution = known.solve(complete_information=True)
        assert (solution.forecast("a")[1], solution.expected_utility.value) == (1, -3)


# Faults


def faulty(change):
    game = matrix(False, belief=False)
    game.attacker.uncertain("mood", {"calm": 0.5, "angry": 0.5})
    game.attacker.uncertain("nerve", stats.norm(0, 1))
    return game.solve(**change(game, game.attacker) or {})


def believing(A, behaviour):
    A.believes("d", baid.LevelK(1))
    A.responds(behaviour)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda g, A: baid.Quantal(-1), "precision of Quantal.*-1"),
        (lambda g, A: believing(A, baid.Quantal("nerve")), "'nerve' can be -"),
        (lambda g, A: believing(A, baid.Quantal("nerv")), "Did you mean 'nerve'"),
        (lambda g, A: believing(A, baid.Quantal("mood")), "not one number"),
        (lambda g, A: A.responds(baid.LevelK(1)), "responds.. takes"),
        (lambda g, A: A.believes("d", baid.Quantal(1)), "Give it to responds"),
        (lambda g, A: A.responds(baid.Follows({"b": 0})), "not one of his decisions"),
        (lambda g, A: A.responds(baid.Follows({"a": lambda d: d})), "needs 'd', which is not known"),
        (lambda g, A: A.responds(baid.Follows({"a": 7})), "unknown state 7"),
        (lambda g, A: A.believes("d", baid.Anticipation(0.1)), "Anticipation cannot break the circle"),
        (lambda g, A: baid.Mixture([{0: 1}, {1: 1}], [0.5, 0.4]), "sum to 0.9"),
        (lambda g, A: A.believes("d", baid.Mixture([{0: 1}], [1], name="mood")), "already a node named 'mood'"),
        (lambda g, A: (A.decision("x", baid.Interval(0, 1)), believing(A, baid.Prospect()))[1], "grid of options"),
        (lambda g, A: A.utility(lambda mood: mood == "calm") or {"complete_information": True}, "has no mean"),
    ],
)
def test_an_option_that_cannot_apply_says_why(change, message):
    with pytest.raises(baid.ModelError, match=message):
        faulty(change)
