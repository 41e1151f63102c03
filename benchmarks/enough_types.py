"""How long `types=None` takes where her best options are close, in processor time on one worker."""

import sys
from pathlib import Path

import numpy as np
from measuring import clocked, main, report, timed

from baid.examples import ddos

sys.path.insert(0, str(Path(__file__).parents[1] / "tests" / "oracles"))
from close_calls import PRICES, alike_sites, market


def printed(game, types, seed):
    solution = game.solve(types, seed, n_jobs=1)
    str(solution)
    return solution


def sites():
    game = alike_sites(100)
    game.defender.utility(lambda guard, site: -1.0 * (guard != site))
    printed(game, 64, 0)
    (fixed, _), (seconds, solution) = (clocked(printed, game, types, 0) for types in (4096, None))
    detail = f"{seconds:.2f} s for {solution.types:,} types, against {fixed:.2f} s"
    report("100 sites, all tied: types=None / 4,096", f"{seconds / fixed:.1f}x", detail)


def buyer():
    for rivals in ("chance", "agents"):
        game, worth = market(rivals)
        seconds, solutions = zip(*(clocked(printed, game, None, seed) for seed in range(10)))
        clear = [s.decide("price") for s in solutions if "a clear choice" in str(s)]
        detail = f"clear in {len(clear)} of 10 seeds, and right in {clear.count(PRICES[worth.argmax()])} of those"
        report(f"ten rivals as {rivals}, a gap of 0.011", f"{np.median(seconds):.2f} s", detail)


def flood():
    seconds, solution = clocked(printed, ddos.game, None, 0)
    report("ddos, default settings", f"{seconds:.1f} s", f"{solution.types:,} types")
    report("  its tornado", f"{clocked(solution.tornado)[0]:.1f} s")
    report("  the same on all cores, by the wall clock", f"{timed(ddos.game.solve(rng=0).tornado)[0]:.1f} s")


if __name__ == "__main__":
    main(sites, buyer, flood)
