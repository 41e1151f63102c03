"""Several attackers, each with a type, utilities and beliefs of his own."""

import itertools

import numpy as np
import pytest
from scipy import stats

import baid

METHODS = pytest.mark.parametrize("method", ["exact", "mc", "aps"])


def near(estimate, truth, slack=1e-9):
    return abs(estimate.value - truth) <= 4 * estimate.stderr + slack


def pair(keen):
    game = baid.Diagram("Two groups")
    game.defender.decision("guard", [0, 1])
    for agent, move, zeal in (game.attacker, "raid", "zeal"), (game.add_attacker("insider"), "leak", "grudge"):
        agent.uncertain(zeal, keen)
        agent.decision(move, [0, 1], observes=["guard"])
        agent.utility(lambda move, zeal, guard: move * (zeal - 2 * guard), [move, zeal, "guard"])
    game.derived("both", lambda raid, leak: raid * leak)
    game.defender.utility(lambda guard, both: -guard - both)
    return game


@METHODS
@pytest.mark.parametrize("keen", [{-1: 0.5, 1: 0.5}, stats.uniform(-1, 2)], ids=["listed", "sampled"])
def test_two_groups_attack_independently(method, keen):
    solution = pair(keen).solve(method=method, rng=0)
    assert solution.decide("guard") == 0
    assert near(solution.expected_utility, -0.25)
    assert solution.forecast("leak", raid=1)[1] == pytest.approx(0.5, abs=0.02)


def test_plays_hold_the_utilities_of_every_attacker():
    game = pair({-1: 0.5, 1: 0.5})
    game.attackers["insider"].utility(lambda leak, grudge: 3 * leak * grudge, name="revenge")
    plays = game.solve(rng=0).sample(50)
    assert list(plays["revenge"]) == list(3 * plays["leak"])


def heist(sees):
    """The insider may open a door. The thief gains only if it is open, and the insider only if the thief comes."""
    game = baid.Diagram()
    D, A, B = game.defender, game.attacker, game.add_attacker("insider")
    A.uncertain("cost", stats.uniform(0, 1))
    B.uncertain("scruple", stats.uniform(0, 1))
    D.decision("audit", [0, 1])
    B.decision("door", [0, 1], observes=["audit"])
    A.decision("come", [0, 1], observes=["door"] * sees)
    A.utility(lambda come, door, cost: come * (0.8 * door - cost))
    B.utility(lambda come, door, audit, scruple: door * (come - scruple - 0.3 * audit))
    D.utility(lambda audit, come, door: -0.1 * audit - come * door)
    return game


@METHODS
def test_one_anticipates_the_other_without_knowing_his_type(method):
    """Four thieves in five come through an open door, so the insider opens it if his scruple is below 0.8."""
    game = heist(sees=True)
    assert [block.decisions for block in game.schedule().blocks] == [("come",), ("door",), ("audit",)]
    options = game.solve(types=2048, method=method, rng=0).options("audit")
    assert near(options[0], -0.8 * 0.8, 0.002)
    assert near(options[1], -0.1 - 0.5 * 0.8, 0.002)


def test_attackers_who_rely_on_each_other_need_beliefs():
    with pytest.raises(baid.ModelError, match=r"(?s)A.believes\('door'.*attackers\['insider'\].believes\('come'"):
        heist(sees=False).solve()


@METHODS
def test_beliefs_about_each_other(method):
    game = heist(sees=False)
    game.attacker.believes("door", {0: 0.5, 1: 0.5})
    options = game.solve(types=2048, method=method, rng=0).options("audit")
    assert near(options[0], -0.4 * 0.4, 0.002)  # the insider anticipates the 40% of thieves who come
    assert near(options[1], -0.1 - 0.1 * 0.4, 0.002)


def test_levels_among_attackers():
    """At level 1 each expects a coin toss. At level 2 the thief expects the insiders of level 1."""
    game = heist(sees=False)
    game.attacker.believes("door", baid.LevelK(2))
    game.attackers["insider"].believes("come", baid.LevelK(1))
    game.attacker.believes("audit", {0: 1})
    solution = game.solve(rng=0)
    assert solution.forecast("door", audit=0)[1] == pytest.approx(0.5, abs=0.005)
    assert solution.forecast("come")[1] == pytest.approx(0.8 * 0.5, abs=0.005)


def test_continuous_moves_in_turn():
    """Each follower answers with half of what the market leaves him, less his cost."""
    game = baid.Diagram()
    A, B = game.attacker, game.add_attacker("rival")
    A.uncertain("cost", {0: 0.5, 2: 0.5})
    B.decision("first", baid.Interval(0, 10))
    A.decision("second", baid.Interval(0, 10), observes=["first"])
    A.utility(lambda first, second, cost: second * (10 - first - second - cost))
    B.utility(lambda first, second: first * (10 - first - second))
    game.defender.utility(lambda first, second: first + second)
    assert game.solve(rng=0).expected_utility.value == pytest.approx(5.5 + 1.75, abs=0.02)


@pytest.mark.parametrize("seed", range(10))
def test_random_games_against_enumeration(seed):
    rng = np.random.default_rng(seed)
    hers, first, second = rng.normal(size=(2, 3, 3)), rng.normal(size=(2, 2, 3, 3)), rng.normal(size=(3, 2, 3, 3))
    p, q = rng.dirichlet([2] * 2), rng.dirichlet([2] * 3)
    game = baid.Diagram()
    D, A, B = game.defender, game.attacker, game.add_attacker("second")
    A.uncertain("s", dict(enumerate(p)))
    B.uncertain("t", dict(enumerate(q)))
    D.decision("d", range(2))
    A.decision("a", range(3), observes=["d"])
    B.decision("b", range(3), observes=["d", "a"])
    D.utility(hers, ["d", "a", "b"])
    A.utility(first, ["s", "d", "a", "b"])
    B.utility(second, ["t", "d", "a", "b"])
    b = second.argmax(-1)
    a = np.einsum("t,tdab,sdab->sda", q, np.eye(3)[b], first).argmax(-1)
    types = list(itertools.product(range(2), range(3)))
    truth = [sum(p[s] * q[t] * hers[d, a[s, d], b[t, d, a[s, d]]] for s, t in types) for d in range(2)]
    assert [estimate.value for estimate in game.solve().options("d").values()] == pytest.approx(truth)


def test_the_worth_of_secret_news_of_one_attacker():
    """With the news she saves the audit, which costs 0.1, against the one thief in five who never comes."""
    gain = heist(sees=True).solve(rng=0).value_of_information("cost")
    assert near(gain, 0.2 * 0.1, 0.002)


def test_each_has_his_own_view_of_chance():
    game = pair({-1: 0.5, 1: 0.5})
    A, B = game.attackers.values()
    game.chance("alarm", stats.bernoulli(0.5), attacker={A: baid.Around(2), B: baid.Around(2)})
    A.utility(lambda raid, alarm: raid * 100 * (alarm - 0.5))
    B.utility(lambda leak, alarm: leak * 100 * (alarm - 0.5))
    solution = game.solve(rng=0)
    assert near(solution.expected_utility, -0.25)
    assert near(solution.evaluate({"guard": 0}, known=True), -0.25)


def test_no_attacker_reads_another_s_type():
    game = pair({-1: 0.5, 1: 0.5})
    game.chance("noise", lambda zeal: stats.bernoulli(0.5 + 0.1 * zeal))
    game.solve()
    game.attackers["insider"].utility(lambda leak, noise: leak * noise)
    with pytest.raises(baid.ModelError, match="'insider' would need 'zeal' for 'noise'"):
        game.solve()


def test_schedules_drawings_and_answers_cover_them_all(tmp_path):
    game = heist(sees=True)
    assert "A-reduction for insider: door" in str(game.schedule())
    solution = game.solve(types=1024, rng=0)
    assert all(f"{move}:" in str(solution) for move in ("door", "come"))
    assert near(solution.attacker.options("door", audit=0)[1], 0.3, 0.002)
    game.draw(tmp_path / "all.dot")
    game.draw(tmp_path / "own.dot", view="insider")
    whole, own = ((tmp_path / name).read_text("utf-8") for name in ("all.dot", "own.dot"))
    assert all(word in whole for word in ("insider", "scruple", "cost"))
    assert ("scruple" in own, "cost" in own) == (True, False)
    solution.report(tmp_path / "report.html")
    assert "insider" in (tmp_path / "report.html").read_text("utf-8")
    with pytest.raises(baid.ModelError, match="several attackers"):
        pair({1: 1}).write(tmp_path / "game.efg")
