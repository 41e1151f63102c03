"""Quantiles of many shapes at once, against SciPy's."""

import numpy as np
from scipy import special, stats

from baid.compiling.quantiles import beta, gamma

INVALID = [0, -1, np.nan, np.inf]


def test_gamma():
    rng = np.random.default_rng(0)
    shapes = np.append(np.exp(rng.uniform(-3, 15, 600)), INVALID)
    u = special.ndtr(rng.uniform(-7, 7, 40))[:, None]
    np.testing.assert_allclose(gamma(u, shapes), stats.gamma.ppf(u, shapes), rtol=1e-5)


def test_beta_keeps_its_digits_near_both_ends():
    rng = np.random.default_rng(0)
    a, b = np.append(np.exp(rng.uniform(-3, 15, 26)), INVALID)[:, None], np.exp(rng.uniform(-3, 15, 20))
    u = np.append(special.ndtr(rng.uniform(-6, 6, 38)), [0, 1])[:, None, None]
    found, truth = beta(u, a, b), special.betaincinv(a, b, u)
    np.testing.assert_allclose(found, truth, rtol=1e-5)
    np.testing.assert_allclose(1 - found, 1 - truth, rtol=1e-5, atol=1e-15)
