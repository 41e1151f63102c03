"""When `types=None` stops, and a buyer who sees more offers than can be summed over."""

import re

import numpy as np
import pytest
from close_calls import PRICES, alike_sites, market
from scipy import stats

import baid
from baid.queries.diagnostics import _regrets
from baid.show.text import advice_lines
from reductions.runtime import costs


def margin_in_errors(solution, worth):
    """How many of its standard errors the printed margin is from the true one."""
    pattern = r"choose (\S+)\. Next best is (\S+), worse by (\S+) ± (\S+):"
    chosen, other, gap, error = map(float, re.search(pattern, *advice_lines(solution._outcome, "price")).groups())
    return (gap - np.interp(chosen, PRICES, worth) + np.interp(other, PRICES, worth)) / error


@pytest.mark.parametrize(("rivals", "gap"), [("chance", 0.011), ("agents", 0.04)])
def test_a_small_gap_is_made_clear_among_ten_rivals(rivals, gap):
    game, worth = market(rivals, gap=gap)
    solution = game.solve(rng=0)
    assert solution.decide("price") == PRICES[worth.argmax()] and "a clear choice" in str(solution)
    assert abs(margin_in_errors(solution, worth)) < 4


@pytest.mark.parametrize("rivals", ["chance", "continuous"])
def test_a_margin_has_the_error_of_the_draws_that_it_was_found_on(rivals):
    """If the errors are right, the root mean square passes 1.8 about once in 200."""
    game, worth = market(rivals)
    assert np.mean([margin_in_errors(game.solve(1024, seed), worth) ** 2 for seed in range(10)]) < 1.8**2


def test_solving_for_each_play_agrees_with_his_table(with_thresholds):
    game, worth = market(count=4)
    tabled = game.solve(1024, 0)
    with_thresholds(table_by_type=0)
    played = game.solve(1024, 0)
    assert (tabled.methods["price"], played.methods["price"]) == ("exact", "mc")
    assert game.solve(1024, 0, "exact").methods["price"] == "exact"
    for estimate, truth in zip(played.options("price").values(), worth):
        assert abs(estimate.value - truth) < 4 * estimate.stderr
    seen = {"price": 9.0, **{f"offer{i}": 8.0 for i in range(4)}}
    assert played.forecast("buy", **seen)[1] == pytest.approx(tabled.forecast("buy", **seen)[1])


def test_dear_types_are_not_added_for_a_close_call_that_cannot_matter(monkeypatch):
    """She loses unless he meets her guard, which is rare, so a wrong pick adds little. The constant is no loss."""
    game = alike_sites(20)
    game.defender.utility(lambda guard, site: 1e6 - (guard != site))
    monkeypatch.setattr(costs, "CHEAP_TYPES", 5e8)
    assert game.solve(rng=0).types > 4096
    monkeypatch.setattr(costs, "CHEAP_TYPES", 0)
    solution = game.solve(rng=0)
    assert solution.types == 4096 and "No policy is clearly better." in str(solution)
    assert any("too close to call" in note for note in solution.notes)
    assert any("she can expect to lose about 0.00" in note for note in solution.notes)


def test_dear_types_are_added_for_a_close_call_that_matters(monkeypatch):
    """She loses only if he meets her guard, which is rare, so a wrong pick costs a real share of that loss."""
    game = alike_sites(20)
    game.defender.utility(lambda guard, site: -1.0 * (guard == site))
    monkeypatch.setattr(costs, "CHEAP_TYPES", 0)
    monkeypatch.setattr(costs, "ALL_TYPES", 1e8)
    assert game.solve(rng=0).types > 4096


def test_regret_is_the_mean_lead_of_the_best_rival():
    behind, stderr = np.array([[0.0, 1.0], [0.5, np.inf], [2.0, 0.1]]), np.array([[1.0, 0.5], [0.3, 0.0], [2.0, 0.4]])
    leads = stderr * np.random.default_rng(0).normal(size=(10**5, 3, 2)) - behind
    assert _regrets(behind, stderr) == pytest.approx(leads.max(1).clip(0).mean(0), rel=0.03)


def test_a_forecast_off_her_path_is_narrowed_only_while_that_is_cheap(monkeypatch):
    """Without a wall, half of his types attack, by a rule so jagged that even points are no better than random."""
    game = baid.Diagram()
    game.defender.decision("wall", [0, 1])
    game.attacker.decision("attack", [0, 1], observes=["wall"])
    game.attacker.uncertain("whim", stats.uniform())
    game.attacker.utility(lambda attack, wall, whim: attack * (np.sin(1e7 * whim**2) - 2 * wall))
    game.defender.utility(lambda wall, attack: -wall - 4 * attack)
    assert not game.solve(rng=0).notes
    monkeypatch.setattr(costs, "CHEAP_TYPES", 0)
    solution = game.solve(rng=0)
    assert solution.types == 4096 and "in a situation that her policy avoids" in solution.notes[0]
    game.defender.utility(lambda wall: -5 * wall, name="upkeep")
    assert game.solve(rng=0).types > 4096


def test_the_error_allows_for_a_heavy_tail_of_types_that_her_loss_follows():
    """Most samples lack the types that do most harm. The groups' spread alone gives a root mean square of 3."""
    game = baid.Diagram()
    game.attacker.uncertain("reach", stats.lognorm(2.5))
    game.attacker.decision("attack", [0, 1])
    game.attacker.utility(lambda attack, reach: attack * (reach - 1))
    game.defender.utility(lambda attack, reach: -attack * reach)
    truth = -np.exp(2.5**2 / 2) * stats.norm.cdf(2.5)
    found = [game.solve(1024, seed).expected_utility for seed in range(30)]
    assert np.mean([((each.value - truth) / each.stderr) ** 2 for each in found]) < 1.2**2


def test_a_margin_allows_for_the_heavy_tail_that_attacks_under_one_option_only():
    """Both options are worth the same, so each seed's margin is all error. It is within three standard errors."""
    game = baid.Diagram()
    game.defender.decision("wall", [0, 1])
    game.attacker.uncertain("reach", stats.lognorm(2.5))
    game.attacker.decision("attack", [0, 1], observes=["wall"])
    game.attacker.utility(lambda attack, wall, reach: attack * (reach - 1) * (1 if wall else -1))
    saved = np.exp(2.5**2 / 2) * (2 * stats.norm.cdf(2.5) - 1)
    game.defender.utility(lambda attack, wall, reach: wall * saved - attack * reach)
    assert not any("a clear choice" in str(game.solve(1024, seed)) for seed in range(12))


@pytest.mark.parametrize(
    "damage",
    [
        lambda reach, skill: reach * skill,
        lambda reach, skill: stats.gamma(2, scale=reach * skill / 2),
        lambda reach, skill: stats.poisson(reach * skill),
    ],
    ids=["certain", "continuous", "count"],
)
def test_errors_allow_for_a_heavy_tail_of_types_that_reaches_her_through_a_number(damage):
    """Both options are worth the same. Over the seeds, the errors are 1.2 standard errors at most in mean square."""
    game, spread = baid.Diagram(), 1.8
    game.defender.decision("wall", [0, 1])
    game.attacker.uncertain("reach", stats.lognorm(spread))
    game.attacker.uncertain("skill", stats.lognorm(spread))
    game.attacker.decision("attack", [0, 1], observes=["wall"])
    game.attacker.utility(lambda attack, wall, reach: attack * (reach - 1) * (1 if wall else -1))
    game.chance("damage", damage)
    mean = np.exp(spread**2)
    saved, truth = mean * (2 * stats.norm.cdf(spread) - 1), -mean * stats.norm.cdf(-spread)
    game.defender.utility(lambda attack, wall, damage: wall * saved - attack * damage)
    solutions = [game.solve(1024, seed) for seed in range(12)]
    found = [solution.options("wall")[1] for solution in solutions]
    assert np.mean([((each.value - truth) / each.stderr) ** 2 for each in found]) < 1.2**2
    assert not any("a clear choice" in str(solution) for solution in solutions)
