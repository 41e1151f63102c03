"""The default learner, on parks whose poacher is known, and its parts against SciPy and dense algebra."""

from typing import NamedTuple

import numpy as np
import pytest
from scipy import optimize, special, stats

from baid import ModelError
from baid.stackelberg import History, backtest, best_coverage, expected_utility, learn, score
from baid.stackelberg.averaging import Loss, least_loss
from baid.stackelberg.clumping import Clumping
from baid.stackelberg.field import Graph, Precision

CELLS, RESOURCES = 25, 4
XY = np.indices((5, 5), float).reshape(2, -1).T


class Park(NamedTuple):
    history: History
    appeal: np.ndarray
    w: float

    def saved(self, coverage, other=RESOURCES / CELLS):
        mine, theirs = (expected_utility(p + np.zeros(CELLS), self.appeal, -1, self.w) for p in (coverage, other))
        return 1 - mine / theirs

    def gap_closed(self, attacker):
        best = best_coverage(self.appeal, -1, RESOURCES, self.w).coverage
        return self.saved(attacker.plan(self.history.targets, resources=RESOURCES).coverage) / self.saved(best)


def park(seed, *, months=20, rate=2.0, w=-4, hidden=0.0, favoured=0.0, found=False, home=False, clump=1, drift=0.0):
    """Game draws him and is richest far from the post at x = 0. Where only patrols find attacks, they stay near it."""
    rng = np.random.default_rng(seed)
    game, secret = 0.3 * XY[:, 0] + rng.normal(0, 0.7, CELLS), rng.normal(0, hidden, CELLS)
    appeal = game + secret + rng.normal(0, drift, (months, CELLS)).cumsum(0)
    habit = np.exp(favoured * secret) * (np.exp(-0.5 * XY[:, 0]) * (XY[:, 0] < 4) if found else 1)
    coverage = habit * rng.gamma(3, size=(months, CELLS))
    coverage = np.minimum(coverage / coverage.sum(1)[:, None] * RESOURCES * rng.uniform(0.5, 1.5, (months, 1)), 0.9)
    odds = special.softmax(appeal, axis=1) * np.exp(w * coverage)
    means = rate * CELLS * odds / (0.5 if home else odds.sum(1, keepdims=True))
    attacks = rng.negative_binomial(means / (clump - 1), 1 / clump) if clump > 1 else rng.poisson(means)
    attacks = rng.binomial(attacks, 1 - np.exp(-3 * coverage)) if found else attacks
    features = np.tile(np.column_stack([game, rng.normal(size=CELLS), rng.random(CELLS) < 0.5, XY]), (months, 1, 1))
    names = "game", "noise", "coin", "x", "y"
    return Park(History(features, None, coverage, attacks, feature_names=names), appeal[-1], w)


def test_cells_that_patrols_never_visit_are_unknown_and_not_safe():
    world = park(0, found=True)
    attacker, far = learn(world.history), XY[:, 0] == 4
    plan = attacker.plan(world.history.targets)
    assert attacker.chances["patrols"] > 0.9
    assert "unknown, not safe" in repr(attacker)
    assert plan.risk[far].sum() > special.softmax(world.appeal)[far].sum() / 2
    assert plan.uncertainty[far].mean() > plan.uncertainty[XY[:, 0] == 3].mean()
    assert world.gap_closed(attacker) > 0.8 > 0.3 > world.gap_closed(learn(world.history, "gp"))


@pytest.mark.parametrize("seed", range(3))
def test_sparse_clumped_finds_are_not_taken_for_all_attacks(seed):
    attacker = learn(park(seed, found=True, clump=8, rate=1.5, hidden=1).history)
    assert attacker.chances["all"] < 0.5
    assert attacker._model.clump < 20


def test_cells_with_the_same_features_differ_by_their_records():
    attacks = np.random.default_rng(0).poisson([7, 1.4, 3, 3], (12, 4))
    history = History([[[1], [1], [0], [0]]] * 12, None, np.full((12, 4), 0.25), attacks)
    attacker = learn(history)
    busy, quiet, *_ = attacker.plan(history.targets).coverage
    assert busy > quiet + 0.2
    assert "never varied" in repr(attacker)


def test_recent_periods_count_for_more():
    rates = np.where(np.arange(24)[:, None] < 16, [9, 1, 3, 3], [1, 9, 3, 3])
    history = History(np.zeros((24, 4, 1)), None, None, np.random.default_rng(0).poisson(rates))
    faded, rising, *_ = learn(history).forecast(history.targets)
    assert rising > 2 * faded


def test_a_new_target_takes_after_its_neighbours():
    attacks = np.random.default_rng(0).poisson(np.exp(XY[:, 0] / 1.5 - 1), (10, CELLS))
    attacker = learn(History(np.tile(XY, (10, 1, 1)), None, None, attacks, feature_names=["x", "y"]))
    west, east = attacker.values([[0.5, 2.5], [3.5, 2.5]])
    assert east - west > 1


@pytest.mark.parametrize("w", [0, -2, -7])
def test_w_is_learnt_although_rangers_favour_hot_spots(w):
    attacker = learn(park(1, w=w, hidden=1, favoured=0.7, rate=5).history)
    assert abs(attacker.w - w) < 3 * attacker.w_stderr < 2.5  # 0.3% of seeds fail


def test_w_is_learnt_where_features_change_and_patrols_do_not_follow_them():
    rng = np.random.default_rng(0)
    x, coverage = rng.normal(size=(24, 10, 1)), rng.uniform(0, 0.5, (24, 10))
    attacker = learn(History(x, None, coverage, rng.multinomial(10, special.softmax(x[..., 0] - 2.7 * coverage, 1))))
    assert abs(attacker.w + 2.7) < 3 * attacker.w_stderr < 2  # 0.3% of seeds fail


@pytest.mark.parametrize("home", [False, True])
def test_totals_show_what_a_deterred_attacker_does(home):
    assert learn(park(2, home=home, rate=20).history).chances["stay-home" if home else "move"] > 0.9


def test_what_she_knows_is_used_and_said():
    history = park(3, months=6).history
    attacker = learn(history, w=-2, records="patrols", deterred="stay-home")
    assert (attacker.w, attacker.chances["patrols"], attacker.chances["stay-home"]) == (-2, 1, 1)
    assert repr(attacker).count("as you said") == 2
    with pytest.raises(ModelError, match="records is 'found'"):
        learn(history, records="found")
    with pytest.raises(ModelError, match="Use 'counts'"):
        learn(history, "gp", records="patrols")


def test_gains_cover_the_truth_and_noise_is_no_driver():
    covered, drivers = [], []
    for seed in range(8):
        world = park(seed, hidden=0.8, favoured=0.6, found=seed % 2, months=12)
        attacker = learn(world.history)
        plan = attacker.plan(world.history.targets, resources=RESOURCES)
        truths = world.saved(plan.coverage, plan.present), world.saved(plan.coverage)
        covered.append([gain.low <= truth <= gain.high for gain, truth in zip(plan.gains, truths, strict=True)])
        drivers += [driver for driver in attacker.drivers() if driver.he_prefers != "no clear effect"]
    assert np.sum(covered, 0).min() >= 6  # at a true 95%, 1% of seeds fail
    assert sum(driver.feature == "game" and driver.he_prefers == "more" for driver in drivers) >= 4
    assert sum(driver.feature != "game" for driver in drivers) <= 3  # of 16; at a true 5%, 0.7% of seeds fail


def test_the_gain_is_that_of_these_resources():
    history = park(4, months=8).history
    attacker = learn(history)
    one, two, four = (attacker.plan(history.targets, resources=amount).gains[0].saved for amount in (1, 2, 4))
    assert one < two < four


@pytest.mark.parametrize("method", ["counts", "gp"])
def test_a_yes_or_no_column_never_bends(method):
    rng = np.random.default_rng(0)
    x = np.stack([rng.random((30, 10)) < 0.5, rng.normal(size=(30, 10))], -1)
    attacks = rng.poisson(np.exp((2 * x[..., 0] - 1) * x[..., 1]))
    found = {driver.feature: driver.he_prefers for driver in learn(History(x, None, None, attacks), method).drivers()}
    assert "bends" not in found["feature 0"]


def test_fractions_and_units_change_little():
    history = park(5, months=8).history
    scaled = history.with_attacks(history.attacks / 40).with_features(history.features * 1000 + 7)
    scaled.coordinates = history.coordinates * 1000 + 7
    first, second = (learn(each).plan(each.targets).coverage for each in (history, scaled))
    assert first == pytest.approx(second, abs=0.02)


@pytest.mark.parametrize("seed", range(16))
def test_any_small_history_gives_a_feasible_plan(seed):
    rng = np.random.default_rng(seed)
    shape = rng.integers(1, 7), rng.integers(2, 7)
    features = rng.integers(0, 3, (rng.choice([1, shape[0]]), shape[1], 2)) + np.zeros((*shape, 1))
    attacks = rng.poisson(rng.choice([0.1, 3]), shape) * rng.choice([1, 0.013, 1e6])
    attacks[0, 0] += 1
    coverage = rng.choice([0, 0.3, 1], shape) * rng.choice([0, 1e-4, 1, 1])
    history = History(features, None, coverage, attacks, feature_names=["x", "y"] if seed % 2 else None)
    plan = learn(history).plan(history.targets, resources=1)
    assert plan.coverage.min() >= 0
    assert plan.coverage.sum() == pytest.approx(1, abs=0.02)
    assert all(gain.low <= gain.saved <= gain.high <= 1 for gain in plan.gains)


def test_the_backtest_sees_only_the_past():
    attacks = np.repeat([[9, 1, 1], [1, 1, 9]], [6, 2], axis=0)
    history = History(np.zeros((8, 3, 1)), None, None, attacks)
    found = backtest(history, periods=2)
    # The first of the two periods is a surprise to all. Past counts are 9:1:1, and then 55:7:15, mixed with 1% of even.
    shares = 0.99 * np.array([[9, 1, 1], [55, 7, 15]]) / [[11], [77]] + 0.01 / 3
    assert found[1].gain == pytest.approx((np.log(3 * shares) @ [1, 1, 9]).sum() / 22, abs=0.2)
    assert max(row.gain for row in found) < 0
    assert found[1].in_top_tenth == pytest.approx(1 / 11)
    with pytest.raises(ModelError, match="from 2 to 6"):
        backtest(history, periods=7)


def test_the_learner_forecasts_finds_better_than_counts():
    history = park(6, found=True, w=-1, rate=5).history
    learner, *counts = backtest(history)
    assert learner.gain > max(row.gain for row in counts) > 0
    assert score(learn(history.select(slice(14))), history.select(slice(14, None))).forecast_gain > 0


def test_clumped_likelihood_is_scipys():
    counts, means, clumping = np.array([0.0, 1, 4, 30]), np.array([0.3, 2, 1, 20]), Clumping(1.5, 0.2)
    ratio = 1 + 1.5 + 0.2 * means
    theirs = stats.nbinom.logpmf(counts, means / (ratio - 1), 1 / ratio).sum()
    assert clumping.log_likelihood(counts, means) == pytest.approx(theirs)
    slopes = optimize.approx_fprime(np.log(means), lambda logs: clumping.log_likelihood(counts, np.exp(logs)))
    assert clumping.score(counts, means) == pytest.approx(slopes, abs=1e-4)


def test_block_elimination_agrees_with_dense_algebra():
    rng, (alone, together) = np.random.default_rng(0), np.array([[0.5, 2], [3, 0.7]])
    graph, roots = Graph(60, rng.random((60, 2))), rng.normal(size=(60, 2, 2))
    assert len(graph.blocks) > 2
    dense = np.kron(np.eye(60), np.diag(alone)) + np.kron(graph.laplacian.toarray(), np.diag(together))
    dense.reshape(60, 2, 60, 2)[range(60), :, range(60)] += roots @ roots.mT
    precision, inverse = Precision(graph, alone, together, roots @ roots.mT), np.linalg.inv(dense)
    identity = np.eye(120).reshape(60, 2, 120)
    coloured = precision.colour(identity).reshape(120, 120)
    assert precision.log_determinant == pytest.approx(np.linalg.slogdet(dense)[1])
    assert np.allclose(precision.solve(identity).reshape(120, 120), inverse)
    assert np.allclose(coloured @ coloured.T, inverse)
    assert np.allclose(precision.covariances(), inverse.reshape(60, 2, 60, 2)[range(60), :, range(60)])


@pytest.mark.parametrize("seed", range(5))
def test_the_plan_is_best_on_average(seed):
    rng = np.random.default_rng(seed)
    values, w, home, costs = rng.normal(size=(6, 8)), -rng.uniform(0, 8, 6), rng.random(6) < 0.4, rng.uniform(1, 5, 8)
    least, most, even = rng.uniform(0, 0.1, 8), rng.uniform(0.4, 1, 8), np.full(8, 0.25)

    def average(p):
        odds, before = (np.exp(values + w[:, None] * coverage) for coverage in (p, even))
        return np.mean(odds @ ((1 - p) * costs) / np.where(home, before.sum(1), odds.sum(1)))

    budget = optimize.LinearConstraint(np.ones(8), ub=2)
    theirs = optimize.minimize(average, even, method="SLSQP", bounds=optimize.Bounds(least, most), constraints=budget)
    ours = least_loss(Loss(values, w, home, costs, even), 2, least, most)
    assert (least <= ours).all() and (ours <= most).all() and ours.sum() < 2 + 1e-9
    assert average(ours) <= theirs.fun + 1e-6
