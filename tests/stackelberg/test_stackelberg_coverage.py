"""The optimiser and the rosters, against SLSQP, a grid, linear programs and finite differences."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from baid import LimitError, ModelError
from baid.stackelberg import best_coverage, expected_utility
from baid.stackelberg.game import utility_slope
from baid.stackelberg.optimum import pull_back

quick = settings(max_examples=150, deadline=None, derandomize=True, database=None)


def random_games(shape, seed=0):
    rng = np.random.default_rng(seed)
    return rng.uniform(0, 5, shape), -rng.uniform(0, 10, shape)


def games(values, losses):
    return st.lists(st.tuples(values, losses), min_size=1, max_size=7).map(lambda rows: np.array(rows).T)


def test_worked_example():
    plan = best_coverage([1, 2, 3, 0.5, 2.5], [-10, -6, -3, -8, -1], 2)
    assert plan.coverage == pytest.approx([0.518195, 0.573150, 0.530246, 0.378409, 0], abs=1e-6)
    assert plan.expected_utility == pytest.approx(-1.305348, abs=1e-6)
    assert "1.305" in repr(plan)
    assert plan.to_frame().loc["2", "loss"] == 3


@pytest.mark.parametrize(("resources", "w"), [(0.3, -4), (3, -4), (7, -4), (3, -0.5), (3, -12), (2.5, 0)])
def test_agrees_with_slsqp(resources, w):
    for values, losses in zip(*random_games((4, 8))):
        plan = best_coverage(values, losses, resources, w)
        found = optimize.minimize(
            lambda p, *game: -expected_utility(p, *game),
            np.full(8, resources / 8),
            (values, losses, w),
            method="SLSQP",
            bounds=optimize.Bounds(0, 1),
            constraints={"type": "ineq", "fun": lambda p: resources - p.sum()},
            options={"ftol": 1e-12, "maxiter": 500},
        )
        assert plan.expected_utility == pytest.approx(-found.fun, abs=1e-6)


def test_a_cheap_target_is_left_open_as_a_decoy():
    plan = best_coverage([0, 0], [-10, -0.01], 1.5, w=-8)
    grid = np.stack(np.meshgrid(*[np.linspace(0, 1, 401)] * 2), -1).reshape(-1, 2)
    assert plan.expected_utility >= expected_utility(grid[grid.sum(1) <= 1.5], [0, 0], [-10, -0.01], -8).max() - 1e-12
    assert best_coverage([0, 0, 0], [-10, -10, 0], 2.5).coverage.tolist() == [1, 1, 0]
    assert "unused" in repr(best_coverage([0, 0], [-1, 0], 2))


@quick
@given(
    games(st.floats(-300, 300), st.floats(-1e6, 0) | st.floats(-2, 0)),
    st.floats(0, 8),
    st.floats(-1000, 0) | st.floats(-8, 0),
)
def test_no_feasible_coverage_is_better(game, resources, w):
    plan = best_coverage(*game, resources, w)
    assert 0 <= plan.coverage.min() <= plan.coverage.max() <= 1
    assert plan.coverage.sum() <= resources + 1e-9
    rng = np.random.default_rng(0)
    rivals = (plan.coverage + rng.normal(size=(600, game.shape[1])) * np.logspace(-4, 1, 600)[:, None]).clip(0, 1)
    rivals *= np.minimum(1, resources / (rivals.sum(1, keepdims=True) + 1e-12))
    best = expected_utility(rivals, *game, w).max()
    assert plan.expected_utility >= best - 1e-6 * abs(best) + 1e-6 * game[1].min() * (w > -1e-3) + 1e-12 * game[1].min()


def test_a_batch_is_its_games_and_units_change_nothing():
    values, losses = random_games((2, 500, 20))
    resources = np.linspace(0, 21, 500)
    plan = best_coverage(values + 1000, losses * 1e-30, resources)
    assert plan.expected_utility.shape == (2, 500)
    for i in range(0, 500, 83):
        assert plan.coverage[1, i] == pytest.approx(best_coverage(values[1, i], losses[1, i], resources[i]).coverage)


def test_a_large_game_has_equal_marginal_gains():
    values, losses = random_games(50_000)
    coverage = best_coverage(values, losses, 5000).coverage
    slope = utility_slope(coverage, values, losses, -4)
    inside = slope[(coverage > 0) & (coverage < 1)]
    assert coverage.sum() == pytest.approx(5000)
    assert np.ptp(inside) < 1e-7 * inside.mean()
    assert slope[coverage == 0].max() <= inside.max()


@pytest.mark.parametrize(("resources", "w"), [(1, -4), (3, -4), (3, -0.7), (5.5, -9)])
def test_gradient_through_the_optimum_matches_finite_differences(resources, w):
    values, losses = random_games((6, 7))
    losses[:, :2] = 0, -1e-3
    slope = np.random.default_rng(1).normal(size=values.shape)
    plan = best_coverage(values, losses, resources, w)
    up, down = (best_coverage(values + h * np.eye(7)[:, None], losses, resources, w).coverage for h in (1e-5, -1e-5))
    expected = np.vecdot(up - down, slope).T / 2e-5
    assert pull_back(slope, plan.coverage, values, losses, w) == pytest.approx(expected, abs=1e-5)


@settings(quick, max_examples=60)
@given(games(st.integers(0, 6), st.integers(-6, 0)), st.integers(0, 20))
def test_rational_attacker_agrees_with_a_linear_program_for_each_target(game, quarters):
    values, losses = game
    best, eye = -np.inf, np.eye(len(values))
    for target, loss in enumerate(losses):
        rows = np.vstack([values[target] * eye[target] - np.diag(values), np.ones(len(values))])
        found = optimize.linprog(-eye[target], rows, [*(values[target] - values), quarters / 4], bounds=(0, 1))
        if found.success:
            best = max(best, (1 - found.x[target]) * loss)
    plan = best_coverage(values, losses, quarters / 4, rational=True)
    gains = (1 - plan.coverage) * values
    assert plan.expected_utility == pytest.approx(best, abs=1e-7)
    assert gains @ plan.attack_probabilities == pytest.approx(gains.max())
    assert plan.coverage.sum() <= quarters / 4 + 1e-9


@pytest.mark.parametrize("resources", [3, 2.4])
def test_rosters_carry_out_the_plan(resources):
    plan = best_coverage(*random_games((2, 9)), resources)
    rosters = plan.rosters(20_000, rng=0)
    assert rosters.shape == (2, 20_000, 9)
    assert set(rosters.sum(-1).ravel()) == {np.floor(resources), np.ceil(resources)}
    stderr = np.sqrt(plan.coverage * (1 - plan.coverage) / 20_000)
    assert (np.abs(rosters.mean(1) - plan.coverage) <= 4 * stderr).all()  # 4 standard errors, 18 times: 0.1% of seeds
    assert np.array_equal(plan.rosters(5, 1), plan.rosters(5, 1))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (([1, 2], [-1, 3], 1), r"defender_values\[1\] is 3.*A loss of 10"),
        (([1, np.nan], [-1, -3], 1), r"attacker_values\[1\] is nan"),
        (([1, 2], [-1, -3], -1), "resources is -1"),
        (([1, 2], [-1, -3], 1, 4), "w is 4"),
        (([1, 2], [-1, -3, -1], 1), "shapes do not match"),
        (([], [], 1), "no targets"),
        ((["a"], [-1], 1), "array of numbers"),
    ],
)
def test_bad_games_are_named(arguments, message):
    with pytest.raises(ModelError, match=message):
        best_coverage(*arguments)


def test_too_many_rosters_are_refused():
    with pytest.raises(LimitError, match="fewer days"):
        best_coverage([1, 2], [-1, -1], 1).rosters(10**9)
