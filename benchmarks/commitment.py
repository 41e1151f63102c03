"""Commitment: large tables, listed and sampled types, and a secret of hers."""

import numpy as np
from measuring import baseline, main, report, timed
from scipy import optimize, special, stats

import baid
from baid.examples.decoys import decoys

COUNT = 20


def guarding(hers, his):
    """Payoffs have axes (guard, target), after one of types for him."""
    game = baid.Diagram()
    game.defender.decision("guard", range(COUNT))
    game.attacker.decision("target", range(COUNT))
    game.attacker.uncertain("kind", dict.fromkeys(range(len(his)), 1 / len(his)))
    game.defender.utility(hers, ["guard", "target"])
    game.attacker.utility(his, ["kind", "guard", "target"])
    return game


def tables():
    """One type, with random payoffs on 200 by 30,000 options."""
    rng = np.random.default_rng(0)
    for shape in (200, 30_000), (30_000, 200):
        his = rng.random(shape)
        for kind, hers in ("opposed", -his), ("unrelated", rng.random(shape)):
            game = baid.Diagram()
            game.defender.decision("guard", range(shape[0]))
            game.attacker.decision("target", range(shape[1]))
            game.defender.utility(hers, ["guard", "target"])
            game.attacker.utility(his, ["guard", "target"])
            seconds, solution = timed(game.solve, commit="guard")
            report(f"{shape[0]:,} by {shape[1]:,}, {kind} payoffs", f"{seconds:.2g} s", f"gap {solution.gap}")


def secrets():
    by_hand = baseline("networks").decoys
    for sites in range(4, 9):
        (seconds, solution), (theirs, value) = timed(decoys(sites).solve, commit="guards"), timed(by_hand, sites)
        detail = f"gap {solution.gap}, {solution.expected_utility.value - value:.0e} from its value in {theirs:.2g} s"
        report(f"decoys at {sites} sites, and by hand", f"{seconds:.2g} s", detail)


def listed():
    def security(rng):
        """Each side's payoff depends on the target, and on whether it is guarded."""
        covered, (hers, his) = np.eye(COUNT, dtype=bool), rng.random((2, 2, 10, 1, COUNT))
        return np.where(covered, hers[0, 0], -hers[1, 0]), np.where(covered, -his[0], his[1])

    def unstructured(rng):
        return rng.random((COUNT, COUNT)), rng.random((10, COUNT, COUNT))

    for payoffs, seeds in (security, 10), (unstructured, 3):
        runs = [
            timed(guarding(*payoffs(np.random.default_rng(seed))).solve, commit="guard", rng=0) for seed in range(seeds)
        ]
        proved = sum(solution.gap == 0 for _, solution in runs)
        detail = f"the slowest of {seeds}; {proved} proved optimal; widest gap {max(s.gap for _, s in runs):.2g}"
        report(f"10 types, {payoffs.__name__} payoffs", f"{max(seconds for seconds, _ in runs):.2g} s", detail)


def sampled():
    """Gumbel tastes make his reply a logit, so that the optimum can be found another way."""
    loss = np.random.default_rng(0).uniform(1, 10, COUNT)
    game = guarding(-loss * (1 - np.eye(COUNT)), -8 * np.eye(COUNT)[None])
    game.attacker.uncertain("taste", lambda target: stats.gumbel_r())
    game.attacker.utility(lambda taste: taste)

    def expected_loss(mix):
        return special.softmax(-8 * mix) @ (loss * (1 - mix))

    limits = {"bounds": optimize.Bounds(0, 1), "constraints": optimize.LinearConstraint(np.ones(COUNT), 1, 1)}
    least = optimize.minimize(expected_loss, np.full(COUNT, 1 / COUNT), tol=1e-12, **limits).fun
    seconds, solution = timed(game.solve, 4096, 0, commit="guard")
    found = expected_loss(np.array(list(solution.forecast("guard").values())))
    report("4,096 sampled types", f"{seconds:.2g} s", f"{found / least - 1:.2%} off")


if __name__ == "__main__":
    main(tables, secrets, listed, sampled)
