"""Seeded random games whose answers have closed forms, with parameters over many decades.

Each kind of game gives a `Case`. The tests run a few of each, and benchmarks/calibration.py runs over a thousand.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy import special, stats

import baid


class Case(NamedTuple):
    """`read` takes a solution to an Estimate of `truth`. `best` is her best option at "act", if she has just one."""

    game: baid.Diagram
    read: Callable
    truth: float
    best: object = None


class Trial(NamedTuple):
    score: float  # the miss, in its own standard errors
    share: float  # the miss, as a share of the truth
    clear: bool  # whether the advice was called clear
    wrong: bool  # whether it was not the best


def decades(rng, low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


# Each hazard adds the node "events" to a game, and gives its mean.


def count(game, rng):
    rate = decades(rng, 1e-9, 1)
    game.chance("rate", stats.gamma(shape := decades(rng, 0.5, 20), scale=rate / shape))
    game.chance("events", lambda rate: stats.poisson(rate))
    return rate


def threshold(game, rng):
    chance, unit, sign = decades(rng, 1e-9, 0.3), decades(rng, 1e-6, 1e6), rng.choice([-1, 1])
    laws = [stats.norm(3 * unit, unit), stats.gumbel_r(0, unit), stats.weibull_min(0.7, 0, unit), stats.t(4, 0, unit)]
    law = laws[rng.integers(len(laws))]
    wall = law.isf(chance) if sign > 0 else law.ppf(chance)
    game.chance("level", law)
    game.derived("events", lambda level: 1 * (sign * level > sign * wall))
    return chance


def simulated(game, rng):
    chance, size = decades(rng, 1e-9, 0.1), decades(rng, 1e-3, 1e3)
    game.chance("events", lambda rng: rng.exponential(size) * (rng.random() < chance))
    return chance * size


def summed(game, rng):
    """A weighted sum of normals passes a wall, on one side or on either."""
    weights, chance, both = rng.normal(size=rng.integers(2, 13)), decades(rng, 1e-9, 1e-2), rng.random() < 0.3
    names, wall = [f"part{i}" for i in range(len(weights))], np.linalg.norm(weights) * stats.norm.isf(chance)
    for name in names:
        game.chance(name, stats.norm())
    game.derived("total", baid.Rule(lambda *parts: sum(w * part for w, part in zip(weights, parts)), names))
    game.derived("events", lambda total: 1 * ((np.abs(total) if both else total) > wall))
    return chance * (1 + both)


def barriers(game, rng):
    """At least some of a few barriers fail."""
    number = int(rng.integers(2, 7))
    least = int(rng.integers(2, min(number, 4) + 1))
    each, names = decades(rng, 1e-9, 1e-3) ** (1 / least), [f"wear{i}" for i in range(number)]
    for name in names:
        game.chance(name, stats.expon())
    game.derived("events", baid.Rule(lambda *wear: 1 * (sum(1 * (w > -np.log(each)) for w in wear) >= least), names))
    return stats.binom.sf(least - 1, number, each)


def skewed(game, rng):
    unit, chance = decades(rng, 1e-6, 1e6), decades(rng, 1e-6, 1)
    laws = [stats.lognorm(rng.uniform(0.3, 4), 0, unit), stats.pareto(rng.uniform(1.4, 4), 0, unit)]
    law = laws[rng.integers(len(laws))]
    game.chance("size", law)
    game.chance("hit", stats.bernoulli(chance))
    game.derived("events", lambda hit, size: hit * size)
    return chance * law.mean()


HAZARDS = (count, threshold, simulated, summed, barriers, skewed)


def hers(rng):
    """She can pay to be rid of a hazard."""
    game, unit = baid.Diagram(), decades(rng, 1e-6, 1e9)
    mean, price = HAZARDS[rng.integers(len(HAZARDS))](game, rng), unit * np.exp(rng.normal(0, 0.3))
    game.defender.decision("act", [0, 1])
    game.defender.utility(lambda act, events: -price * act - (1 - act) * events * unit / mean)
    return Case(game, lambda solution: solution.options("act")[0], -unit, int(price < unit))


def his(rng):
    """A hazard is his jackpot. His types differ in what an attack costs them, and are listed or sampled."""
    game, unit = baid.Diagram(), decades(rng, 1e-6, 1e9)
    mean, most = HAZARDS[rng.integers(len(HAZARDS))](game, rng), rng.uniform(1.2, 5)
    if rng.random() < 0.5:
        game.attacker.uncertain("cost", stats.uniform(0, most))
        share = 1 / most
    else:
        game.attacker.types({"cost": (costs := rng.uniform(0, most, int(decades(rng, 20, 500))))})
        share = np.mean(costs < 1)
    price = share * np.exp(rng.normal(0, 0.2))
    game.defender.decision("act", [0, 1])
    game.attacker.decision("attack", [0, 1])
    game.attacker.utility(lambda attack, events, cost: attack * unit * (events / mean - cost))
    game.defender.utility(lambda act, attack: -price * act - (1 - act) * attack)
    return Case(game, _attacks, share, int(price < share))


def _attacks(solution, **given):
    forecast = solution.forecast("attack", **given)
    return baid.Estimate(forecast[1], forecast.stderr[1])


def tail(rng):
    """A far measure of a lognormal loss that may not happen, and is the product of some factors."""
    game, names = baid.Diagram(), [f"factor{i}" for i in range(rng.integers(1, 5))]
    spread, unit, chance = rng.uniform(0.3, 2), decades(rng, 1e-3, 1e9), decades(rng, 1e-4, 1)
    for name in names:
        game.chance(name, stats.lognorm(spread / len(names) ** 0.5))
    game.chance("hit", stats.bernoulli(chance))
    game.derived(
        "loss", baid.Rule(lambda hit, *factors: hit * unit * np.exp(sum(map(np.log, factors))), ["hit", *names])
    )
    game.defender.utility(lambda loss: -loss)
    rest = decades(rng, 1e-6, chance / 2)
    score = stats.norm.isf(rest / chance)
    edge, beyond = unit * np.exp(spread * score), unit * np.exp(spread**2 / 2) * special.ndtr(spread - score) * chance
    measures = [("quantile", 1 - rest, edge), ("exceedance", edge, rest), ("cvar", 1 - rest, beyond / rest)]
    measure, argument, truth = measures[rng.integers(3)]
    return Case(game, lambda solution: getattr(solution.risk_profile("loss"), measure)(argument), truth)


# Each conjugate pair adds a node "state" and readings of it. It gives what was read, and the posterior of the state.


def normal(game, rng):
    unit, names = decades(rng, 1e-6, 1e6), [f"reading{i}" for i in range(rng.integers(1, 11))]
    noise, state = unit * decades(rng, 1e-3, 2), unit * rng.uniform(-6, 6)
    game.chance("state", stats.norm(0, unit))
    for name in names:
        game.chance(name, lambda state: stats.norm(state, noise))
    seen, precision = rng.normal(state, noise, len(names)), unit**-2 + len(names) * noise**-2
    return dict(zip(names, seen)), stats.norm(seen.sum() / noise**2 / precision, precision**-0.5)


def poisson(game, rng):
    shape, exposure, names = (
        decades(rng, 1, 30),
        decades(rng, 0.3, 1e4),
        [f"count{i}" for i in range(rng.integers(1, 6))],
    )
    game.chance("state", prior := stats.gamma(shape))
    for name in names:
        game.chance(name, lambda state: stats.poisson(state * exposure))
    seen = rng.poisson(prior.ppf(special.ndtr(rng.uniform(-3, 5))) * exposure, len(names))
    return dict(zip(names, seen.tolist())), stats.gamma(shape + seen.sum(), scale=1 / (1 + exposure * len(names)))


def binomial(game, rng):
    a, b, trials = decades(rng, 0.7, 10), decades(rng, 1, 100), int(decades(rng, 3, 1e4))
    game.chance("state", prior := stats.beta(a, b))
    game.chance("count", lambda state: stats.binom(trials, state))
    seen = int(rng.binomial(trials, prior.ppf(special.ndtr(rng.uniform(-3, 4)))))
    return {"count": seen}, stats.beta(a + seen, b + trials - seen)


def chain(game, rng):
    """A hidden state that drifts and is read at each step. The posterior is the Kalman filter's."""
    steps, keep, noise = int(rng.integers(2, 9)), rng.uniform(0.5, 1), decades(rng, 1e-3, 1)
    state, mean, variance, seen = 0.0, 0.0, 0.0, {}
    names = [*(f"state{t}" for t in range(steps - 1)), "state"]
    for t, name in enumerate(names):
        game.chance(name, baid.Rule(lambda x: stats.norm(keep * x), [names[t - 1]]) if t else stats.norm())
        game.chance(f"reading{t}", baid.Rule(lambda x: stats.norm(x, noise), [name]))
        state = keep * state + rng.normal(0, 2)
        seen[f"reading{t}"] = state + rng.normal(0, noise)
        mean, variance = keep * mean, keep**2 * variance + 1
        gain = variance / (variance + noise**2)
        mean, variance = mean + gain * (seen[f"reading{t}"] - mean), (1 - gain) * variance
    return seen, stats.norm(mean, variance**0.5)


PAIRS = (normal, poisson, binomial, chain)


def her_readings(rng):
    """She acts on a state of which she has readings."""
    game = baid.Diagram()
    seen, posterior = PAIRS[rng.integers(len(PAIRS))](game, rng)
    cost = posterior.mean() - (gain := posterior.std() * rng.choice([-1, 1]) * rng.uniform(0.3, 2))
    game.defender.decision("act", [0, 1], observes=list(seen))
    game.defender.utility(lambda act, state: act * (state - cost))

    def read(solution):
        assert solution.decide("act", **seen) == (gain > 0)
        return solution.options("act", **seen)[1]

    return Case(game, read, gain)


def his_readings(rng):
    """He does, and attacks if the state is worth more than what an attack costs him."""
    game = baid.Diagram()
    seen, posterior = PAIRS[rng.choice([0, 1, 3])](game, rng)
    places = rng.uniform(-1, 1, 200)
    game.attacker.types({"cost": posterior.mean() + posterior.std() * places})
    game.attacker.decision("attack", [0, 1], observes=list(seen))
    game.attacker.utility(lambda attack, state, cost: attack * (state - cost))
    game.defender.utility(lambda attack: -attack)
    return Case(game, lambda solution: _attacks(solution, **seen), np.mean(places < 0))


def information(rng):
    """What she expects of acting on noisy readings, before she has them."""
    game, names = baid.Diagram(), [f"reading{i}" for i in range(rng.integers(1, 5))]
    unit, noise, cost = decades(rng, 1e-6, 1e6), decades(rng, 1e-3, 2), rng.uniform(-1, 2)
    game.chance("state", stats.norm(0, unit))
    for name in names:
        game.chance(name, lambda state: stats.norm(state, unit * noise))
    game.defender.decision("act", [0, 1], observes=names)
    game.defender.utility(lambda act, state: act * (state / unit - cost))
    spread = (1 + noise**2 / len(names)) ** -0.5
    truth = spread * stats.norm.pdf(cost / spread) - cost * stats.norm.sf(cost / spread)
    return Case(game, lambda solution: solution.expected_utility, truth)


KINDS = (hers, his, tail, her_readings, his_readings, information)


def trial(kind, seed, method="auto"):
    case = kind(np.random.default_rng([KINDS.index(kind), seed]))
    solution = case.game.solve(rng=seed, method=method)
    value, stderr = case.read(solution)
    miss = value - case.truth
    advised = case.best is not None
    clear = advised and "too close to call" not in str(solution)
    score = miss / max(stderr, 1e-12 * abs(case.truth), 1e-300)
    return Trial(score, miss / (case.truth or 1), clear, advised and solution.decide("act") != case.best)
