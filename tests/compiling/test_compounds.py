"""Sums of random numbers of losses, against families whose sums are known."""

import numpy as np
import pytest
from scipy import special, stats

import baid
from baid.compiling.laws import law_of

SCORES = np.array([-4.0, -1, 0, 2, 6])


@pytest.mark.parametrize(
    ("size", "total"),
    [
        (stats.gamma(0.7, scale=1e-6), lambda n: stats.gamma(0.7 * n, scale=1e-6)),
        (stats.norm(-3, 2), lambda n: stats.norm(-3 * n, 2 * n**0.5)),
        (stats.Normal(mu=1, sigma=5), lambda n: stats.norm(n, 5 * n**0.5)),
        (stats.levy(loc=2, scale=1e9), lambda n: stats.levy(loc=2 * n, scale=1e9 * n**2)),
        (stats.cauchy(), lambda n: stats.cauchy(scale=n)),
    ],
)
def test_the_quantiles_of_a_sum(size, total):
    counts = np.array([[1], [2], [13], [19], [1000], [1_000_001]])
    values = law_of(baid.Compound(counts, size)).drawn(np.array(0.5), special.ndtr(SCORES))
    assert -special.ndtri(total(counts * 1.0).sf(values)) == pytest.approx(SCORES + 0 * counts, abs=0.02)


@pytest.mark.parametrize(
    "size",
    [
        stats.rv_histogram(([90, 0, 9, 0, 1], [0, 1, 10, 11, 100, 101]), density=False)(),
        stats.rv_histogram(([50, 30, 15, 4, 1], [0, 1, 10, 100, 1e3, 1e4]), density=False)(),
        stats.truncpareto(0.5, 1e6),
    ],
    ids=["gaps", "decades", "capped"],
)
def test_a_sum_of_sizes_that_are_not_smooth(size):
    """The chances are against 200,000 plain sums: within five standard errors, or 1% for the bins."""
    scores = np.linspace(-7, 7, 20_001)
    weights = stats.norm.pdf(scores) / stats.norm.pdf(scores).sum()
    values = law_of(baid.Compound(np.array([[5], [24]]), size)).drawn(np.array(0.5), special.ndtr(scores))
    assert values @ weights == pytest.approx(size.mean() * np.array([5, 24]), rel=5e-4)
    assert values.min() >= 0
    sums = size.rvs((200_000, 5), random_state=0).sum(1)
    for chance in 0.5, 0.1, 0.02:
        found = weights[values[0] > np.quantile(sums, 1 - chance)].sum()
        assert found == pytest.approx(chance, abs=5 * (chance / len(sums)) ** 0.5 + 0.01 * chance)


def test_a_shape_that_varies_is_interpolated():
    shapes = np.geomspace(0.8, 3, 7)[:, None]
    values = law_of(baid.Compound(5, stats.gamma(shapes))).drawn(np.array(0.5), special.ndtr(SCORES))
    assert values == pytest.approx(stats.gamma(5 * shapes).isf(special.ndtr(-SCORES)), rel=5e-3)


def alone(rule):
    game = baid.Diagram()
    game.chance("rate", stats.gamma(3, scale=2))
    game.chance("loss", rule)
    return game.solve(rng=0)


def close(estimate, truth, share=0.0):
    """Within four standard errors, which fails by chance about once in a thousand times."""
    return abs(estimate.value - truth) <= 4 * estimate.stderr + share * abs(truth)


@pytest.mark.parametrize(
    "rule",
    [
        baid.Compound(stats.nbinom(3, 1 / 3), stats.expon(scale=10)),
        lambda rate: baid.Compound(stats.poisson(rate), stats.expon(scale=10)),
    ],
    ids=["fixed", "mixed"],
)
def test_a_gamma_mixture_of_poisson_counts(rule):
    counts = np.arange(1, 200)
    solution, chances = alone(rule), stats.nbinom.pmf(counts, 3, 1 / 3)
    assert close(solution.measure(baid.Mean("loss")), 60, 1e-4)
    for threshold in 0, 50, 500:
        truth = chances @ stats.gamma.sf(threshold, counts, scale=10)
        assert close(solution.measure(baid.Exceedance("loss", threshold)), truth, 1e-3)


def test_a_heavy_tail():
    """The figures are from a Fourier transform on a fine even grid."""
    solution = alone(baid.Compound(stats.poisson(5), stats.lognorm(1.4)))
    figures = {baid.Mean("loss"): 13.3223, baid.Exceedance("loss", 100): 0.0038763}
    figures |= {baid.Quantile("loss", 0.9999): 329.44, baid.CVaR("loss", 0.9999): 466.37}
    assert {m: solution.measure(m).value for m in figures} == pytest.approx(figures, rel=0.002)


def test_sizes_with_a_few_values():
    """Thinning a Poisson count leaves one that is Poisson."""
    solution = alone(baid.Compound(stats.poisson(4), {1: 0.9, 1e6: 0.1 - 1e-5, 1e12: 1e-5}))
    assert close(solution.measure(baid.Exceedance("loss", 1.5e6)), stats.poisson.sf(1, 0.4), 1e-3)
    assert close(solution.measure(baid.Exceedance("loss", 1e11)), 4e-5, 1e-3)
    assert close(alone(baid.Compound({0: 0.5, 4: 0.5}, 2.5)).measure(baid.Mean("loss")), 5, 1e-3)


def test_a_decision_on_a_rare_ruin():
    game = baid.Diagram()
    game.defender.decision("rate", [2.0, 3.0])
    game.chance("count", lambda rate: stats.poisson(rate))
    game.chance("loss", lambda count: baid.Compound(count, stats.expon()))
    game.defender.utility(lambda rate, loss: rate - 1e7 * (loss > 28))
    counts = np.arange(1, 80)
    for rate, found in game.solve(rng=0).options("rate").items():
        assert close(found, rate - 1e7 * stats.poisson.pmf(counts, rate) @ stats.gamma.sf(28, counts), 2e-3)


@pytest.mark.parametrize(
    ("count", "size", "message"),
    [
        (2.5, stats.expon(), "whole number from 0 up"),
        (-1, stats.expon(), "whole number from 0 up"),
        (stats.norm(), stats.expon(), "distribution of whole numbers"),
        (3, stats.poisson(2), "continuous, or have at most 32 values"),
        (3, stats.lognorm(-1), "not finite"),
    ],
)
def test_a_faulty_compound(count, size, message):
    with pytest.raises(baid.ModelError, match=message):
        alone(baid.Compound(count, size)).measure(baid.Mean("loss"))
