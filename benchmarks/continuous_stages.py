"""Games that are continuous at many stages, against the closed forms of linear-quadratic models.

Times are processor seconds on one core, for the solve and her expected utility.
"""

import time

import numpy as np
from measuring import baseline, clocked, main, report
from scipy import stats

import baid
from baid.examples import auction, disinformation

DRIFT, PUSH = np.array([[1, 0.5], [-0.1, 0.9]]), np.array([0.2, 1])  # of two states


def solved(game, **settings):
    start = time.process_time()
    solution = game.solve(rng=0, n_jobs=1, **settings)
    utility = solution.expected_utility
    return time.process_time() - start, solution, utility


def compare(work, game, truth, **settings):
    seconds, _, utility = solved(game, **settings)
    report(work, f"{seconds:.1f} s", f"{utility:.3f} against {truth:.3f}: {utility.value / truth - 1:+.2%}")


def riccati(rounds, drift, push, noise, start):
    """Her best expected utility, where each round costs the squares of the states and half that of her move."""
    weights, constant = np.zeros_like(drift), 0.0
    for _ in range(rounds):
        costs = np.eye(len(drift)) + weights
        constant += noise**2 * np.trace(costs)
        weights = drift.T @ (costs - np.outer(costs @ push, costs @ push) / (0.5 + push @ costs @ push)) @ drift
    return -constant - start**2 * np.trace(weights)


def one_state():
    for rounds in 5, 20, 80:
        game = baid.Diagram()
        game.chance("x0", stats.norm(0, 2))
        for t in range(rounds):
            x, u, y = f"x{t}", f"u{t}", f"x{t + 1}"
            game.defender.decision(u, baid.Interval(-8, 8), observes=[x])
            game.chance(y, lambda x, u: stats.norm(x + u), parents=[x, u])
            game.defender.utility(lambda y, u: -y * y - u * u / 2, [y, u])
        compare(f"one state, {rounds} rounds", game, riccati(rounds, np.eye(1), np.ones(1), 1, 2))


def two_states(rounds=10):
    game = baid.Diagram()
    for name in "x0", "y0":
        game.chance(name, stats.norm())
    for t in range(rounds):
        states, u = [f"x{t}", f"y{t}"], f"u{t}"
        game.defender.decision(u, baid.Interval(-8, 8), observes=states)
        game.chance(f"x{t + 1}", lambda x, y, u: stats.norm(x + 0.5 * y + 0.2 * u, 0.5), parents=[*states, u])
        game.chance(f"y{t + 1}", lambda x, y, u: stats.norm(0.9 * y - 0.1 * x + u, 0.5), parents=[*states, u])
        game.defender.utility(lambda x, y, u: -x * x - y * y - u * u / 2, [f"x{t + 1}", f"y{t + 1}", u])
    compare(f"two states, {rounds} rounds", game, riccati(rounds, DRIFT, PUSH, 0.5, 1))


def duel_value(rounds, lasting):
    """The duel's value when she takes each move to be a fresh attacker's. Costs are forms in (x, aim - 2, 1)."""
    x, doubt, one = np.eye(3)
    hers, his, scored = np.zeros((3, 3, 3))
    variances = np.array([0, 1 / 3, 0])

    def step(costs, moved, move, price):
        """The cost of a round and all after it, if x goes to `moved` plus noise, and a `move` is paid for."""
        going = np.array([moved, doubt, one])
        return going.T @ costs @ going + price * np.outer(move, move) + costs[0, 0] * np.outer(one, one)

    for _ in range(rounds):
        miss = x - doubt - 2 * one
        for_her, for_him = hers + np.outer(x, x), his + np.outer(miss, miss)
        slope, rest = -for_him[0, 0] / (3 + for_him[0, 0]), -for_him[0] * [0, 1, 1] / (3 + for_him[0, 0])
        idle, lever = (1 + slope) * 0.9 * x + rest[2] * one, 1 + slope  # the mean next state is idle + lever * u
        u = -lever * (for_her[0, 0] * idle + for_her[0, 2] * one) / (0.5 + lever**2 * for_her[0, 0])
        a = slope * (0.9 * x + u) + rest
        moved = 0.9 * x + u + a
        his, scored = step(for_him, moved, a, 3), step(scored + np.outer(x, x), moved, u, 0.5)
        hers = step(for_her, moved, u, 0.5)
        hers = hers * np.outer(x + one, x + one) + np.diag(hers) @ variances * np.outer(one, one)
    return -np.diag(scored if lasting else hers) @ [4, 1 / 3, 1]


def duel(rounds=20):
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    game.chance("x0", stats.norm(0, 2))
    A.uncertain("aim", stats.uniform(1, 2))
    for t in range(rounds):
        x, u, a, y = f"x{t}", f"u{t}", f"a{t}", f"x{t + 1}"
        D.decision(u, baid.Interval(-8, 8), observes=[x])
        A.decision(a, baid.Interval(-4, 4), observes=[x, u])
        game.chance(y, lambda x, u, a: stats.norm(0.9 * x + u + a), parents=[x, u, a])
        D.utility(lambda y, u: -y * y - u * u / 2, [y, u])
        A.utility(lambda y, a, aim: -((y - aim) ** 2) - 3 * a * a, [y, a, "aim"])
    compare(f"an attacker in each of {rounds} rounds", game, duel_value(rounds, lasting=True))
    compare("the same, with redraw=True", game, duel_value(rounds, lasting=False), redraw=True)


def examples():
    seconds, solution, utility = solved(disinformation.game)
    report("disinformation", f"{seconds:.1f} s", f"watch {solution.decide('watch'):.3f}, worth {utility:.2f}")
    report("  time over that of grids by hand", f"{seconds / clocked(baseline('stages').disinformation)[0]:.1f}x")
    seconds, solution, _ = solved(auction.auction(None))
    values = np.linspace(0, 1.1, 221)
    error = np.abs(solution.policy("her_bid")(values) - np.minimum(values, 1) / 2).max()
    report("private-value auction", f"{seconds:.1f} s", f"the worst bid is {error:.4f} off")


main(one_state, two_states, duel, examples)
