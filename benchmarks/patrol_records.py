"""The default learner on flawed records, beside "gp": its plans, the truth of its claims, and its cost."""

import time
import tracemalloc
import warnings
from dataclasses import replace

import numpy as np
from patrol_parks import KINDS, park, records
from patrol_worlds import FIRST_WORLD, chosen_worlds, mean_and_stderr
from threadpoolctl import threadpool_limits

from baid import stackelberg


def judged(flaws, seed):
    """The gap closed by each learner, whether the gains' intervals hold the truth, and whether noise is a driver."""
    world = park(flaws, seed)
    noise = np.random.default_rng(seed).normal(size=len(world.xy))
    history, features = records(replace(world, features=np.column_stack([noise, world.features])))
    attackers = stackelberg.learn(history), stackelberg.learn(history, "gp", w=None)
    plan, other = (attacker.plan(features, -world.losses, world.resources) for attacker in attackers)
    truths = (1 - world.loss(plan.coverage) / world.loss(patrols) for patrols in (plan.present, world.uniform))
    covered = (gain.low <= truth <= gain.high for gain, truth in zip(plan.gains, truths))
    driver = {found.feature: found.he_prefers for found in attackers[0].drivers()}["feature 0"] != "no clear effect"
    return world.gap_closed(plan.coverage), world.gap_closed(other.coverage), *covered, driver


def quality(seeds):
    print("| Records | Gap closed | by gp | Worse than uniform | gp | Intervals hold | Noise is a driver |")
    print("|---" * 7 + "|")
    for kind, flaws in KINDS.items():
        ours, theirs, present, uniform, driver = np.transpose([judged(flaws, seed) for seed in seeds])
        gaps, worse = map(mean_and_stderr, (ours, theirs)), (f"{np.mean(gap < 0):.0%}" for gap in (ours, theirs))
        claims = f"{present.mean():.0%}, {uniform.mean():.0%}", f"{driver.mean():.0%}"
        print(f"| {' | '.join([kind, *gaps, *worse, *claims])} |", flush=True)


def scale():
    print("\n| Cells | Months | Seconds to learn and plan | Peak of arrays, MB |\n|---|---|---|---|")
    for side, months in (18, 24), (83, 60):
        world = park("found remote peaks drifting", FIRST_WORLD, side, months)
        history, features = records(world)
        start = time.process_time()
        stackelberg.learn(history).plan(features, -world.losses, world.resources)
        seconds = time.process_time() - start
        tracemalloc.start()  # it slows the work, so it has a run of its own
        stackelberg.learn(history).plan(features, -world.losses, world.resources)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        print(f"| {len(features):,} | {months} | {seconds:.1f} | {peak / 1e6:.0f} |", flush=True)


if __name__ == "__main__":
    warnings.filterwarnings("ignore", "w cannot be told")
    with threadpool_limits(1):
        quality(chosen_worlds(__doc__))
        scale()
