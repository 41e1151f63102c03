"""Long games with a hidden state: time, utility and gap."""

from measuring import baseline, main, report, timed

from baid.examples.campaign import campaign
from baid.examples.intruder import intruder


def solved(game, **settings):
    """The seconds that solving a game and reading its utility take, and the solution."""

    def solve():
        solution = game.solve(rng=0, **settings)
        return solution, solution.expected_utility

    seconds, (solution, _) = timed(solve)
    return seconds, solution


def answer(solution):
    return f"{solution.expected_utility:.6f}, gap {solution.gap / abs(solution.expected_utility.value):.2%}"


def intrusions():
    solved(intruder(2))
    for steps in 4, 5, 6, 10, 30:
        seconds, solution = solved(intruder(steps))
        report(f"intruder({steps})", f"{seconds:.2g} s", answer(solution))
        if steps >= 10:
            theirs, bounds = timed(baseline("networks").intruder, steps)
            report("  speed against a search by hand", f"{theirs / seconds:.1f}x", "{:.5f} to {:.5f}".format(*bounds))


def campaigns():
    times = {}
    for weeks in 8, 16, 50, 200:
        times[weeks], solution = solved(campaign(weeks))
        fresh = campaign(weeks).solve(rng=0, redraw=True)
        other = solution.evaluate({f"repair{week}": fresh.policy(f"repair{week}") for week in range(weeks)})
        detail = f"{answer(solution)}; the redraw=True policy differs by {other.difference:.4f}"
        report(f"campaign({weeks})", f"{times[weeks]:.2g} s", detail)
    report("campaign(200) / campaign(50): time", f"{times[200] / times[50]:.1f}")


if __name__ == "__main__":
    main(intrusions, campaigns)
