"""Long games: work in step with the rounds, and policies over the histories that can happen."""

import numpy as np
import pytest
from scipy import stats

import baid
from baid.examples.campaign import campaign
from reductions.core import evaluation
from reductions.elimination import forward


def test_fifty_weeks():
    options = campaign(50).solve(rng=0, redraw=True).options("repair0", wear0=2)
    for estimate, listed in zip(options.values(), [-15.7388, -13.9763, -13.4857]):
        assert abs(estimate.value - listed) < 4 * estimate.stderr + 0.002


@pytest.mark.parametrize("recall", [True, False])
def test_work_grows_in_step_with_the_rounds(recall, monkeypatch):
    plain, costs = evaluation._whole, []

    def counted(problem, env, planned):
        costs[-1] += planned.cost
        return plain(problem, env, planned)

    monkeypatch.setattr(evaluation, "_whole", counted)
    for weeks in (10, 40) if recall else (20, 80):
        costs.append(0)
        assert campaign(weeks, recall).solve(types=256, rng=0, redraw=recall).expected_utility.value < 0
    assert (3.5 if recall else 2) < costs[1] / costs[0] < 4.6


def watch(rounds):
    """Neither sees the state of the fence, so both reckon with all the play before. Some readings cannot occur."""
    game = baid.Diagram(recall=False)
    D, A = game.defender, game.attacker
    A.uncertain("zeal", stats.lognorm(0.7))
    game.chance("wear0", {0: 0.7, 1: 0.3}, states=range(3))
    for t in range(rounds):
        wear, sign, mend, cut, after = (f"wear{t}", f"sign{t}", f"mend{t}", f"cut{t}", f"wear{t + 1}")
        game.chance(sign, np.array([[0.8, 0.2, 0], [0.3, 0.7, 0], [0, 0.4, 0.6]]), parents=[wear])
        D.decision(mend, [0, 1], observes=[sign])
        A.decision(cut, [0, 1], observes=[sign])
        A.believes(mend, {0: 0.6, 1: 0.4})
        worn = lambda wear, mend, cut: {0: 1} if mend else {min(wear + cut, 2): 1}  # noqa: E731
        game.chance(after, worn, states=range(3), parents=[wear, mend, cut])
        D.utility(lambda mend, after: -1.3 * mend - after**2, [mend, after])
        A.utility(lambda cut, after, zeal: zeal * after - 0.7 * cut, [cut, after, "zeal"])
    return game


@pytest.mark.parametrize("game", [campaign(9, recall=False), watch(8)])
def test_a_summary_of_the_past_gives_what_the_whole_past_gives(game, monkeypatch, with_thresholds):
    hers = [
        name for name, node in game.nodes.items() if getattr(node, "agent", "") == "defender" and "utility" not in name
    ]

    def answers():
        solution = game.solve(types=256, rng=0)
        rows = [row for name in hers for row in solution.policy(name)]
        chances = [*solution.expected_utility, *solution.forecast(hers[-1]).stderr.values()]
        return [(row.situation, row.option, row.reachable) for row in rows], solution.notes, chances

    made, plain = [], forward.Past.conditional
    monkeypatch.setattr(forward.Past, "conditional", lambda *arguments: made.append(arguments) or plain(*arguments))
    *short, numbers = answers()
    assert made
    with_thresholds(long_past=10**6)
    *whole, others = answers()
    assert short == whole
    assert numbers == pytest.approx(others)


def invested(rounds, options):
    """Every move after her first depends on it."""
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    A.uncertain("zeal", {0.5: 0.3, 1: 0.4, 2: 0.3})
    D.decision("invest", options)
    D.utility(lambda invest: -0.3 * invest)
    game.chance("wear0", 0, states=range(3))

    def worn(wear, mend, cut, invest):
        wear, p = max(wear - mend, 0), 0.8 * cut * np.exp(-0.4 * invest)
        return {wear: 1 - p, wear + 1: p} if wear < 2 else {2: 1}

    for t in range(rounds):
        wear, mend, cut, after = f"wear{t}", f"mend{t}", f"cut{t}", f"wear{t + 1}"
        D.decision(mend, [0, 1], observes=[wear])
        A.decision(cut, [0, 1], observes=[wear, mend, "invest"])
        game.chance(after, worn, states=range(3), parents=[wear, mend, cut, "invest"])
        D.utility(lambda mend, after: -1.1 * mend - after**2, [mend, after])
        A.utility(lambda cut, after, zeal: zeal * after - 0.3 * cut, [cut, after, "zeal"])
    return game


def test_rounds_after_a_continuous_choice_give_what_a_grid_gives():
    grid = np.linspace(0, 5, 51)
    tables, searched = (invested(3, options).solve(rng=0) for options in (grid, baid.Interval(0, 5)))
    for ours, theirs in zip(searched.options("invest", grid).values(), tables.options("invest").values(), strict=True):
        assert ours.value == pytest.approx(theirs.value)
    assert searched.expected_utility.value >= tables.expected_utility.value - 1e-9


def test_many_rounds_after_a_continuous_choice_are_interpolated(with_thresholds):
    with_thresholds(nested_cost=0)
    listed, free = (invested(3, options).solve(redraw=True) for options in (np.linspace(0, 5, 51), baid.Interval(0, 5)))
    assert free.methods["mend1"] == "interpolation"
    assert free.expected_utility.value >= listed.expected_utility.value - 1e-6
    assert free.decide("invest") == pytest.approx(listed.decide("invest"), abs=0.1)


def test_histories_give_what_tables_give(with_thresholds):
    tables = campaign(4).solve(types=512, rng=0)
    with_thresholds(policy_cells=1)
    histories = campaign(4).solve(types=512, rng=0)
    assert len(histories.policy("repair3")) < len(tables.policy("repair3"))
    assert histories.expected_utility == pytest.approx(tables.expected_utility)
    for given in {}, {"wear0": 3, "repair0": "wait"}, {"wear0": 1, "repair0": "wait", "wear1": 2}:
        assert histories.forecast("wear4", **given) == pytest.approx(tables.forecast("wear4", **given))
        for ours, theirs in zip(*(solution.options("repair1", **given).values() for solution in (histories, tables))):
            assert ours == pytest.approx(theirs)
    for row in histories.policy("repair3"):
        assert tables.decide("repair3", **row.situation) == row.option


def test_memory_is_worth_something_or_nothing():
    remembering, forgetful = (campaign(10, recall).solve(types=256, rng=0) for recall in (True, False))
    assert remembering.expected_utility.value >= forgetful.expected_utility.value - 1e-9


@pytest.mark.parametrize("rounds", [3, 7])
def test_a_hidden_state_against_a_tree_of_beliefs(rounds, with_thresholds):
    """Nothing that she has seen matters but through her belief."""
    with_thresholds(policy_cells=1)
    moves, costs = np.array([[[0.7, 0.3], [0.9, 0.1]], [[0, 1], [0.8, 0.2]]]), np.array([[0, -1.2], [-3, -3.5]])
    readings = np.array([[0.85, 0.15], [0.25, 0.75]])

    def worth(belief, left):
        """For each reading and option, weighted by the chance of that reading."""
        if not left:
            return np.zeros((1, 1))
        ahead = [[worth(seen @ moves[:, d], left - 1).max(1).sum() for d in (0, 1)] for seen in belief * readings.T]
        return belief * readings.T @ costs + ahead

    game = baid.Diagram()
    game.chance("state0", {0: 0.5, 1: 0.5})
    for t in range(rounds):
        game.chance(f"reading{t}", readings, parents=[f"state{t}"])
        game.defender.decision(f"mend{t}", [0, 1], observes=[f"reading{t}"])
        game.chance(f"state{t + 1}", moves, parents=[f"state{t}", f"mend{t}"])
        game.defender.utility(costs, [f"state{t}", f"mend{t}"])
    solution, truth = game.solve(), worth(np.array([0.5, 0.5]), rounds)
    assert solution.expected_utility == pytest.approx((truth.max(1).sum(), 0))
    assert [e.value for e in solution.options("mend0", reading0=1).values()] == pytest.approx(truth[1] / 0.45)


def test_a_state_that_only_her_decisions_move_is_kept_as_a_state():
    """Wald's sequential test. No reading tells of `open`, which sums up all that she has chosen so far."""
    rounds, right, prior = 25, 0.7, 0.3
    game = baid.Diagram()
    game.chance("bad", {0: 1 - prior, 1: prior})
    game.chance("open0", {1: 1.0}, states=[0, 1])

    def loss(act, bad):
        return {"wait": 1, "pass": 100 * bad, "stop": 50 * (1 - bad)}[act]

    for t in range(rounds):
        game.chance(f"sign{t}", np.array([[right, 1 - right], [1 - right, right]]), parents=["bad"])
        game.defender.decision(f"act{t}", ["wait"] * (t + 1 < rounds) + ["pass", "stop"], observes=[f"sign{t}"])
        game.derived(f"open{t + 1}", lambda was, act: int(was and act == "wait"), parents=[f"open{t}", f"act{t}"])
        game.defender.utility(lambda was, act, bad: -was * loss(act, bad), [f"open{t}", f"act{t}", "bad"])

    ahead = None
    for seen in range(rounds, 0, -1):
        bad = 1 / (1 + (1 - prior) / prior * (right / (1 - right)) ** (seen - 2 * np.arange(seen + 1)))
        least = np.minimum(loss("pass", bad), loss("stop", bad))
        alarm = right * bad + (1 - right) * (1 - bad)
        ahead = least if ahead is None else np.minimum(least, 1 + alarm * ahead[1:] + (1 - alarm) * ahead[:-1])
    alarm = right * prior + (1 - right) * (1 - prior)
    solution = game.solve()
    assert solution.gap == 0
    assert -solution.expected_utility.value == pytest.approx(ahead @ [1 - alarm, alarm])
