"""Sharp, many and surprising readings, against closed forms and quadrature. Estimates may miss by five errors."""

import numpy as np
import pytest
from scipy import stats

import baid


def near(estimate, truth, most):
    """The error that it states is under `most`, and is honest."""
    assert estimate.stderr <= most
    assert abs(estimate.value - truth) <= 5 * estimate.stderr + 1e-3 * most, (estimate, truth)


def moments(values, log_weights):
    weights = np.exp(log_weights - log_weights.max())
    mean = (values * weights).sum() / weights.sum()
    return mean, np.sqrt(((values - mean) ** 2 * weights).sum() / weights.sum())


def read(game, rule, values):
    """Add a reading by one rule for each value."""
    for i in range(len(values)):
        game.chance(f"y{i}", rule)
    return {f"y{i}": value for i, value in enumerate(values)}


GRID = np.linspace(-12, 12, 240_001)
PLANE = np.meshgrid(*[np.linspace(-7, 7, 1401)] * 2)

# Each of these adds a hidden node "x" and readings. It gives what was read, and the posterior mean and spread of x.


def ten_readings(game):
    game.chance("x", stats.norm())
    values = np.linspace(1.2, 1.5, 10)
    return read(game, lambda x: stats.norm(x, 0.2), values), values.sum() / 10.04, 251**-0.5


def thin_noise(game):
    game.chance("x", stats.lognorm(1, scale=1e6))
    x = 1e6 * np.exp(GRID / 2000 + 2)
    logs = stats.norm.logpdf(np.log(x / 1e6)) + stats.norm.logpdf(7.39e6, x, 2e3)
    return read(game, lambda x: stats.norm(x, 2e3), [7.39e6]), *moments(x, logs)


def six_deviations_out(game):
    game.chance("x", stats.norm(10, 1))
    return read(game, lambda x: stats.norm(x, 0.2), [16]), 10 + 6 / 1.04, 26**-0.5


def two_modes(game):
    game.chance("x", stats.norm(0.3))
    logs = stats.norm.logpdf(GRID, 0.3) + stats.norm.logpdf(4, GRID**2, 0.01)
    return read(game, lambda x: stats.norm(x**2, 0.01), [4]), *moments(GRID, logs)


def many_modes(game):
    game.chance("x", stats.norm(0.3))
    logs = stats.norm.logpdf(GRID, 0.3) + stats.norm.logpdf(0.5, np.sin(8 * GRID), 0.02)
    return read(game, lambda x: stats.norm(np.sin(8 * x), 0.02), [0.5]), *moments(GRID, logs)


def outliers(game):
    game.chance("x", stats.norm())
    values = [0.5, 0.52, 3.0, 3.01, 3.03]
    logs = stats.norm.logpdf(GRID) + sum(stats.cauchy.logpdf(y, GRID, 0.02) for y in values)
    return read(game, lambda x: stats.cauchy(x, 0.02), values), *moments(GRID, logs)


def bounded_noise(game):
    game.chance("x", stats.norm())
    seen = read(game, lambda x: stats.uniform(x - 0.001, 0.002), [3.0, 3.001])
    return seen, stats.truncnorm(3, 3.001).mean(), 0.001 / 12**0.5


def unknown_spread(game):
    game.chance("x", stats.lognorm(1))
    values = [20, -35, 12, 50, -8, 27]
    logs = stats.norm.logpdf(GRID) + sum(stats.norm.logpdf(y, 0, np.exp(GRID)) for y in values)
    return read(game, lambda x: stats.norm(0, x), values), *moments(np.exp(GRID), logs)


def unknown_mean_and_spread(game):
    game.chance("x", stats.norm())
    game.chance("spread", stats.lognorm(1))
    values, (x, z) = [2.1, 2.3, 1.9, 2.2, 2.05], PLANE
    logs = -(x**2 + z**2) / 2 + sum(stats.norm.logpdf(y, x, np.exp(z)) for y in values)
    return read(game, lambda x, spread: stats.norm(x, spread), values), *moments(x, logs)


def forty_trials(game):
    game.chance("x", stats.beta(2, 20))
    posterior = stats.beta(2 + 30, 20 + 10)
    return read(game, lambda x: stats.bernoulli(x), [1] * 30 + [0] * 10), posterior.mean(), posterior.std()


def many_trials(game):
    game.chance("x", stats.beta(1, 100))
    posterior = stats.beta(1 + 150, 100 + 850)
    return read(game, lambda x: stats.binom(1000, x), [150]), posterior.mean(), posterior.std()


def large_count(game):
    game.chance("x", stats.gamma(2))
    return read(game, lambda x: stats.poisson(1e4 * x), [150_000]), 150_002 / 10_001, 150_002**0.5 / 10_001


def hidden_count(game):
    """Those who go unseen are a Poisson count of their own."""
    game.chance("x", stats.poisson(500))
    return read(game, lambda x: stats.binom(x, 0.99), [620]), 625, 5**0.5


def total_of_counts(game):
    game.chance("x", stats.poisson(30))
    game.chance("others", stats.poisson(70))
    return read(game, lambda x, others: x + others, [140]), 42, (140 * 0.21) ** 0.5


def sum_of_two(game):
    game.chance("x", stats.uniform())
    game.chance("other", stats.uniform())
    return read(game, lambda x, other: stats.norm(x + other, 0.001), [1.7]), 0.85, 0.3 / 12**0.5


def product_of_two(game):
    game.chance("x", stats.norm(1))
    game.chance("other", stats.norm(1))
    logs = stats.norm.logpdf(GRID, 1) + stats.norm.logpdf(2, GRID, np.hypot(GRID, 0.1))
    return read(game, lambda x, other: stats.norm(x * other, 0.1), [2]), *moments(GRID, logs)


def thin_product(game):
    game.chance("x", stats.norm(1))
    game.chance("other", stats.norm(1))
    logs = stats.norm.logpdf(GRID, 1) + stats.norm.logpdf(2, GRID, np.hypot(GRID, 0.002))
    return read(game, lambda x, other: stats.norm(x * other, 0.002), [2]), *moments(GRID, logs)


def faulty_sensors(game):
    game.chance("x", stats.norm())
    values = [2.0, 2.01, -1.0, 1.99]
    for i in range(len(values)):
        game.chance(f"broken{i}", stats.bernoulli(0.05))
        game.chance(
            f"y{i}",
            baid.Rule(lambda x, broken: stats.norm(0, 3) if broken else stats.norm(x, 0.01), ["x", f"broken{i}"]),
        )
    each = [0.05 * stats.norm.pdf(y, 0, 3) + 0.95 * stats.norm.pdf(y, GRID, 0.01) for y in values]
    return {f"y{i}": y for i, y in enumerate(values)}, *moments(GRID, stats.norm.logpdf(GRID) + np.log(each).sum(0))


def simulated_state(game):
    game.chance("x", lambda rng: rng.normal() + rng.normal())
    return read(game, lambda x: stats.norm(x, 0.01), [7]), 7 / (1 + 0.01**2 / 2), 0.01


def rare_alarm(game):
    game.chance("x", stats.norm())
    return read(game, lambda x: 1 * (x > 5.5), [1]), *map(float, [(law := stats.truncnorm(5.5, 99)).mean(), law.std()])


def long_chain(game):
    """The posterior is the Kalman filter's."""
    names, values = [*(f"x{t}" for t in range(19)), "x"], 2.5 * np.sin(np.arange(20))
    mean = variance = 0.0
    for t, (name, y) in enumerate(zip(names, values)):
        game.chance(name, baid.Rule(lambda x: stats.norm(0.9 * x), [names[t - 1]]) if t else stats.norm())
        game.chance(f"y{t}", baid.Rule(lambda x: stats.norm(x, 0.1), [name]))
        mean, variance = 0.9 * mean, 0.81 * variance + 1
        gain = variance / (variance + 0.01)
        mean, variance = mean + gain * (y - mean), (1 - gain) * variance
    return {f"y{t}": y for t, y in enumerate(values)}, mean, variance**0.5


POSTERIORS = [
    *(ten_readings, thin_noise, six_deviations_out, two_modes, many_modes, outliers, bounded_noise, unknown_spread),
    *(unknown_mean_and_spread, forty_trials, many_trials, large_count, hidden_count, total_of_counts, sum_of_two),
    *(product_of_two, thin_product, faulty_sensors, simulated_state, rare_alarm, long_chain),
]


@pytest.mark.parametrize("build", POSTERIORS)
def test_she_acts_on_the_posterior(build):
    """A bet either way on the posterior mean would pay, if she had it wrong by 0.15 posterior deviations."""
    game = baid.Diagram()
    seen, mean, spread = build(game)
    game.defender.decision("bet", [-1, 1, 0], observes=list(seen))
    game.defender.utility(lambda bet, x: bet * (x - mean) / spread - 0.15 * abs(bet))
    solution = game.solve(rng=0)
    assert solution.decide("bet", **seen) == 0
    near(solution.options("bet", **seen)[1], -0.15, 0.01)


@pytest.mark.parametrize(("count", "noise"), [(1, 0.001), (3, 0.2)])
def test_what_she_expects_before_she_has_sharp_readings(count, noise):
    game, states = baid.Diagram(), [f"x{i}" for i in range(count)]
    for state in states:
        game.chance(state, stats.norm())
        game.chance(f"read {state}", lambda x: stats.norm(x, noise), parents=[state])
    game.defender.decision("act", [0, 1], observes=[f"read {state}" for state in states])
    game.defender.utility(lambda act, *x: act * (sum(x) - 1), parents=["act", *states])
    spread = (count / (1 + noise**2)) ** 0.5
    near(game.solve(rng=0).expected_utility, spread * stats.norm.pdf(1 / spread) - stats.norm.sf(1 / spread), 0.005)


def test_a_posterior_that_cannot_be_had_is_refused():
    """The reading is a hash of the state, so nothing leads to the few values that fit it."""
    game = baid.Diagram()
    game.chance("x", stats.uniform())
    game.chance("y", lambda x: stats.norm(np.floor(x * 1e12) * 7919 % 100_003, 0.01))
    game.defender.decision("act", [0, 1], observes=["y"])
    game.defender.utility(lambda act, x: act * (x - 0.5))
    with pytest.raises(baid.ModelError, match=r"posterior given 'y' cannot be found|no draw of the hidden nodes fits"):
        game.solve(rng=0).decide("act", y=5.0)


def clinic(options, utility):
    game = baid.Diagram()
    game.chance("ill", stats.bernoulli(0.05))
    game.chance("test", lambda ill: stats.bernoulli(0.95 if ill else 0.02))
    game.defender.decision("treat", options)
    game.defender.utility(utility)
    return game.solve(rng=0)


def test_evidence_that_she_does_not_observe_is_refused_where_it_would_change_her_choice():
    solution = clinic([0, 1], lambda treat, ill: -3 * treat - 20 * ill * (1 - treat))
    assert solution.decide("treat", test=0) == 0
    with pytest.raises(baid.ModelError, match=r"'treat' does not observe 'test'.*observes="):
        solution.decide("treat", test=1)
    with pytest.raises(baid.ModelError, match="does not observe 'test'"):
        clinic(baid.Interval(0, 1), lambda treat, ill: -((treat - ill) ** 2)).decide("treat", test=1)


def test_a_reading_of_his_type_is_refused_where_too_few_sampled_types_fit_it():
    game = baid.Diagram()
    game.attacker.uncertain("zeal", stats.norm())
    game.chance("y", lambda zeal: stats.norm(zeal, 0.01))
    game.attacker.decision("attack", [0, 1])
    game.attacker.utility(lambda attack, zeal: attack * zeal)
    game.defender.decision("act", [0, 1], observes=["y"])
    game.defender.utility(lambda act, attack: -act - 10 * attack * (1 - act))
    solution = game.solve(4096, rng=0)
    forecast = solution.forecast("attack", y=-0.01)
    near(baid.Estimate(forecast[1], forecast.stderr[1]), stats.norm.sf(1), 0.05)
    with pytest.raises(baid.ModelError, match="hardly any of the 4,096 sampled types"):
        solution.decide("act", y=2.99)
