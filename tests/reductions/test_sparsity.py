"""Sampled sums leave out the states that cannot happen, and draw gamma quantiles of many shapes at once."""

import math

import numpy as np
import pytest
from scipy import stats

import baid
from reductions.core.sparsity import Support


def flood():
    """Each of his attempts may hit, and each hit lasts a gamma time."""
    game = baid.Diagram()
    game.defender.decision("shield", [0.0, 0.4, 0.9])
    game.attacker.decision("attempts", range(6), observes=["shield"])
    game.attacker.uncertain("length", stats.uniform(1, 3))
    game.chance("hits", lambda shield, attempts: stats.binom(attempts, 1 - shield))
    game.chance("hours", lambda hits, length: stats.gamma(length * hits, scale=2) if hits else 0.0)
    game.chance("traced", lambda attempts: {"yes": attempts / 10, "no": 1 - attempts / 10})

    def gain(attempts, hours, traced):
        return hours - attempts**2 / 2 - 3 * (traced == "yes")

    game.attacker.utility(gain)
    game.defender.utility(lambda shield, hours: -30 * shield - hours)
    return game.solve(512, 0, n_jobs=1)


def true_worth(shield):
    length, attempts = np.linspace(1, 4, 10**5)[:, None], np.arange(6)
    hours = 2 * length * attempts * (1 - shield)
    best = (hours - attempts**2 / 2 - 0.3 * attempts).argmax(1, keepdims=True)
    return -30 * shield - np.take_along_axis(hours, best, 1).mean()


def test_leaving_out_impossible_states_changes_nothing(with_thresholds, monkeypatch):
    found, widened = [], Support.widened
    monkeypatch.setattr(Support, "widened", lambda self, array: found.append(self) or widened(self, array))
    with_thresholds(sparse_cells=math.inf)
    dense = flood().options("shield")
    assert not found
    with_thresholds(sparse_cells=0)
    for shield, estimate in flood().options("shield").items():
        assert estimate == pytest.approx(dense[shield], rel=1e-9)
        assert abs(estimate.value - true_worth(shield)) < 4 * estimate.stderr
    assert found
