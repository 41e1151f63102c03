"""Rare events, skewed losses and heavy tails, against closed forms. Estimates may miss by five standard errors."""

import numpy as np
import pytest
from scipy import integrate, special, stats

import baid


def near(estimate, truth, share=0.03):
    """Within a share of the truth, with an error that is honest and is not 0."""
    assert 0 < estimate.stderr < share * abs(truth), estimate
    assert abs(estimate.value - truth) <= min(5 * estimate.stderr + 1e-6 * abs(truth), share * abs(truth)), estimate


def chance_of(forecast, state):
    return baid.Estimate(forecast[state], forecast.stderr[state])


def parts(game, law, count, rule):
    """The node "events" is a rule of many independent parts."""
    names = [f"part{i}" for i in range(count)]
    for name in names:
        game.chance(name, law)
    game.derived("events", baid.Rule(lambda *values: 1 * rule(values), names))


# Each of these adds a node "events", and gives its mean.


def count(game):
    game.chance("rate", stats.uniform(1e-9, 2e-9))
    game.chance("events", lambda rate: stats.poisson(rate))
    return 2e-9


def threshold(game):
    parts(game, stats.gumbel_r(), 1, lambda values: values[0] > 20)
    return stats.gumbel_r.sf(20)


def narrow_band(game):
    parts(game, stats.norm(), 1, lambda values: abs(values[0] + 5) < 0.2)
    return special.ndtr(-4.8) - special.ndtr(-5.2)


def branch(game):
    game.chance("events", lambda rng: rng.gamma(3) if rng.random() < 1e-8 else 0.0)
    return 3e-8


def drawn_count(game):
    game.chance("events", lambda rng: rng.binomial(1, 1e-5))
    return 1e-5


def sum_of_four(game):
    parts(game, stats.norm(), 4, lambda values: sum(values) > 11.8)
    return special.ndtr(-5.9)


def sum_of_fifteen(game):
    parts(game, stats.expon(), 15, lambda values: sum(values) > 42)
    return stats.gamma.sf(42, 15)


def three_barriers(game):
    parts(game, stats.uniform(), 3, lambda values: (values[0] < 1e-3) & (values[1] > 0.999) & (values[2] < 1e-3))
    return 1e-9


def any_of_twenty(game):
    parts(game, stats.norm(), 20, lambda values: sum(1 * (value > 5.5) for value in values) > 0)
    return 20 * special.ndtr(-5.5)


def finite_and_continuous(game):
    game.chance("open", stats.bernoulli(1e-4))
    game.chance("surge", stats.norm())
    game.derived("events", lambda open, surge: open * (surge > 4))
    return 1e-4 * special.ndtr(-4)


def wide_lognormal(game):
    game.chance("events", law := baid.between(1, 1e5))
    return law.mean()


HAZARDS = [count, threshold, narrow_band, branch, drawn_count, sum_of_four, sum_of_fifteen, three_barriers]
HAZARDS += [any_of_twenty, finite_and_continuous, wide_lognormal]


def hers(hazard):
    """Protection costs 1, and removes an expected loss of 1.2."""
    game = baid.Diagram()
    mean = hazard(game)
    game.defender.decision("protect", [0, 1])
    game.defender.utility(lambda protect, events: -protect - 1.2 * (1 - protect) * events / mean)
    return game, mean


@pytest.mark.parametrize("method", ["auto", "aps"])
@pytest.mark.parametrize("hazard", HAZARDS)
def test_she_protects_against_a_rare_loss(hazard, method):
    solution = hers(hazard)[0].solve(method=method, rng=0)
    assert solution.decide("protect") == 1
    assert "a clear choice" in str(solution)
    near(solution.options("protect")[0], -1.2, 0.05)


@pytest.mark.parametrize("hazard", [threshold, sum_of_four, three_barriers])
def test_a_rare_state_is_forecast(hazard):
    game, mean = hers(hazard)
    game.derived("happened", lambda events: events > 0)
    near(chance_of(game.solve(rng=0).forecast("happened"), True), mean)


def test_a_policy_that_runs_a_rare_risk_is_evaluated():
    near(hers(sum_of_four)[0].solve(rng=0).evaluate({"protect": 0}), -1.2)


@pytest.mark.parametrize("node", ["events", "level"])
def test_the_value_of_a_warning_of_a_rare_event(node):
    """Unwarned, she bears an expected loss of 1. Warned, she all but never pays the 2 that protection costs."""
    game = baid.Diagram()
    mean = sum_of_four(game)
    game.derived("level", lambda part0, part1, part2, part3: part0 + part1 + part2 + part3)
    game.defender.decision("protect", [0, 1])
    game.defender.utility(lambda protect, events: -2 * protect - (1 - protect) * events / mean)
    near(game.solve(rng=0).value_of_information(node, "protect"), 1)


def test_a_search_finds_the_height_of_wall_that_a_rare_surge_calls_for():
    game = baid.Diagram()
    game.chance("surge", stats.expon())
    game.defender.decision("wall", baid.Interval(0, 40))
    game.defender.utility(lambda wall, surge: -wall - 1e8 * (surge > wall))
    solution = game.solve(rng=0)
    wall = solution.decide("wall")
    assert wall == pytest.approx(np.log(1e8), abs=0.2)
    near(solution.expected_utility, -wall - 1e8 * np.exp(-wall), 0.005)


def his(hazard, listed):
    """Half of his types gain by an attack."""
    game = baid.Diagram()
    mean, attacker = hazard(game), game.attacker
    attacker.types({"cost": np.linspace(0, 2, 500)}) if listed else attacker.uncertain("cost", stats.uniform(0, 2))
    attacker.decision("attack", [0, 1])
    attacker.utility(lambda attack, events, cost: attack * (events / mean - cost))
    game.defender.decision("protect", [0, 1])
    game.defender.utility(lambda protect, attack: -0.45 * protect - attack * (1 - protect))
    return game


@pytest.mark.parametrize("listed", [True, False])
@pytest.mark.parametrize(("hazard", "method"), [(count, "mc"), (threshold, "aps"), (wide_lognormal, "auto")])
def test_he_takes_a_long_shot(hazard, method, listed):
    solution = his(hazard, listed).solve(None if listed else 1024, method=method, rng=0)
    forecast = solution.forecast("attack")
    assert forecast[1] == pytest.approx(0.5, abs=min(0.015, 5 * forecast.stderr[1] + 1e-9))
    assert solution.decide("protect") == 1


def test_a_choice_of_his_that_draws_cannot_settle_is_in_the_error_of_the_forecast():
    game = baid.Diagram()
    game.chance("loot", stats.lognorm(1))
    game.attacker.types({"cost": [np.exp(0.5) * (1 + 1e-9), 100]})
    game.attacker.decision("attack", [0, 1])
    game.attacker.utility(lambda attack, loot, cost: attack * (loot - cost))
    game.defender.utility(lambda attack: -attack)
    solution = game.solve(rng=0)
    assert solution.forecast("attack").stderr[1] > 0.1 < solution.expected_utility.stderr
    assert not any("tie" in note for note in solution.notes)


@pytest.mark.parametrize("seed", range(6))
def test_the_margin_and_the_notes_agree(seed):
    game = baid.Diagram()
    game.chance("loss", stats.lognorm(2))
    game.defender.decision("insure", [0, 1])
    game.defender.utility(lambda insure, loss: -np.exp(2) * (1 + 4.0**-seed / 100) if insure else -loss)
    solution = game.solve(rng=seed)
    close = any("too close to call" in note for note in solution.notes)
    assert ("a clear choice" in str(solution)) != close
    assert "worse by -" not in str(solution)
    assert close or solution.decide("insure") == 0


def waiting(utility, **laws):
    game = baid.Diagram()
    for name, law in laws.items():
        game.chance(name, law)
    game.defender.decision("wait", [0])
    game.defender.utility(utility)
    return game


def test_far_measures_of_a_rare_loss():
    game = waiting(lambda hit, size: -hit * size, hit=stats.bernoulli(1e-5), size=stats.lognorm(1.2, scale=7e5))
    profile = game.solve(rng=0).risk_profile(lambda hit, size: hit * size)
    near(profile.quantile(1 - 5e-6), 7e5, 0.02)
    near(profile.cvar(1 - 5e-6), 1.4e6 * np.exp(0.72) * special.ndtr(1.2), 0.02)
    near(profile.exceedance(7e6), 1e-5 * special.ndtr(-np.log(10) / 1.2), 0.02)


def test_far_measures_of_a_portfolio():
    """Eight lines may each have an exponential loss, so their sum is a binomial mixture of gammas."""
    laws = {f"{kind}{i}": law for i in range(8) for kind, law in [("hit", stats.bernoulli(0.1)), ("x", stats.expon())]}
    total = baid.Rule(lambda *values: sum(hit * x for hit, x in zip(values[::2], values[1::2])), list(laws))
    profile, counts = waiting(total, **laws).solve(rng=0).risk_profile(total), np.arange(1, 9)

    def beyond(x):
        return stats.binom.pmf(counts, 8, 0.1) @ stats.gamma.sf(x, counts)

    for x in 5, 16.5:
        near(profile.exceedance(x), beyond(x), 0.02)
        near(profile.quantile(1 - beyond(x)), x, 0.02)
        near(profile.cvar(1 - beyond(x)), x + integrate.quad(beyond, x, 80, epsabs=0)[0] / beyond(x), 0.02)


@pytest.mark.parametrize("link", [special.expit, special.ndtr])
@pytest.mark.parametrize("price", [25, 60])
def test_a_bounded_utility_is_not_refused(link, price):
    game = waiting(lambda rival, taste: link(rival + taste - price), rival=stats.norm(30, 5), taste=stats.norm())
    x = np.linspace(-30, 100, 13_001)
    near(game.solve(rng=0).expected_utility, link(x - price) @ stats.norm.pdf(x, 30, 26**0.5) / 100, 0.01)


@pytest.mark.parametrize("cliff", [7.2, 7.4, 7.6])
def test_a_bounded_loss_at_the_edge_of_a_tail_is_not_refused(cliff):
    found = waiting(lambda x: -x * x - 1e12 * (x > cliff), x=stats.norm()).solve(rng=0).expected_utility
    assert abs(found.value + 1 + 1e12 * stats.norm.sf(cliff)) < 4 * found.stderr


def test_a_utility_that_is_heavy_only_in_what_she_observes_is_not_refused(tmp_path):
    game = baid.Diagram()
    game.chance("offer", stats.pareto(0.8))
    game.chance("cost", stats.uniform(0, 6))
    game.defender.decision("take", [0, 1], observes=["offer"])
    game.defender.utility(lambda take, offer, cost: take * (offer - cost))
    solution = game.solve(rng=0)
    assert [solution.decide("take", offer=offer) for offer in (2.9, 3.1, 1e12)] == [0, 1, 1]
    solution.save(tmp_path / "solution.json")
    assert "Her expected utility is undefined" in str(baid.load(tmp_path / "solution.json"))
    with pytest.raises(baid.ModelError, match="no expectation that settles"):
        _ = solution.expected_utility


@pytest.mark.parametrize("index", [1.3, 1.8])
def test_a_tail_with_no_variance_has_an_honest_error(index):
    near(waiting(lambda loss: -loss, loss=stats.pareto(index)).solve(rng=0).expected_utility, index / (1 - index))


@pytest.mark.parametrize("aversion", [1e-3, 1e-6, 1e-9])
def test_constant_risk_aversion_to_a_wide_lognormal_loss_is_refused(aversion):
    game = waiting(baid.ConstantRiskAversion(aversion).of(lambda loss: -loss), loss=baid.between(10, 1e5))
    with pytest.raises(baid.ModelError, match=r"no expectation that settles.*'loss'|gave -inf when loss="):
        game.solve(rng=0)


@pytest.mark.parametrize("method", ["auto", "aps"])
def test_a_rare_loss_that_depends_on_his_type(method):
    game = baid.Diagram()
    game.attacker.uncertain("skill", stats.uniform(0, 2))
    game.chance("luck", stats.norm())
    game.defender.decision("wait", [0])
    game.defender.utility(lambda skill, luck: -1.0 * (skill + luck > 7))
    truth = integrate.quad(lambda skill: special.ndtr(skill - 7) / 2, 0, 2, epsabs=0)[0]
    near(game.solve(1024, rng=0, method=method).expected_utility, -truth, 0.1)


@pytest.mark.parametrize("rate", [1e-2, 1e-6])
@pytest.mark.parametrize("shape", [1.1, 2])
def test_an_infinite_mean_behind_a_rare_count_is_refused(rate, shape):
    game = waiting(lambda count, size: -count * size, count=stats.poisson(rate), size=stats.genpareto(shape))
    with pytest.raises(baid.ModelError, match=r"no expectation that settles.*'size'"):
        game.solve(rng=0)


def test_each_of_his_types_searches_against_a_rare_loss():
    """He spends on cover until a trace, which costs him `fine` times 1e6, is rare enough: log(1e6 fine)."""
    game = baid.Diagram()
    game.chance("trace", stats.expon())
    game.attacker.uncertain("fine", stats.uniform(1, 1))
    game.attacker.decision("cover", baid.Interval(0, 30))
    game.attacker.utility(lambda cover, trace, fine: -cover - 1e6 * fine * (trace > cover))
    game.defender.utility(lambda cover: cover)
    assert game.solve(32, rng=0).expected_utility.value == pytest.approx(np.log(4e6) - 1, abs=0.3)


def test_chains_find_rare_states_that_come_together():
    def gates(game):
        parts(game, stats.bernoulli(1e-3), 3, lambda values: values[0] * values[1] * values[2])
        return 1e-9

    near(hers(gates)[0].solve(method="aps", rng=0).options("protect")[0], -1.2, 0.05)
