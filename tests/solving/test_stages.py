"""Games that are continuous at many stages, against closed forms and plain dynamic programming on fine grids.

A tolerance of four standard errors fails about 1 run in 1,000.
"""

import numpy as np
import pytest
from scipy import special, stats

import baid
from baid.compiling import inversions
from baid.examples import auction
from reductions.core.arrays import Array, Axis
from reductions.interpolation.splines import Spline
from reductions.runtime import costs, thresholds

LEVELS = (np.arange(2000) + 0.5) / 2000
NOISE = special.ndtri((np.arange(40) + 0.5) / 40)
NOISE /= NOISE.std()


@pytest.fixture(autouse=True)
def few_draws(monkeypatch, with_thresholds):
    """Short games go on grids too, and spend no more than they must."""
    monkeypatch.setattr(costs, "GRID", 4e6)
    with_thresholds(nested_cost=0)


def near(estimate, truth, share):
    return abs(estimate.value - truth) <= 4 * estimate.stderr + share * abs(truth)


def chain(rounds, first, options, law, payoff, allowed=None):
    """She sees the state x, and moves it by u."""
    game = baid.Diagram()
    game.chance("x0", first)
    for t in range(rounds):
        x, u, y = f"x{t}", f"u{t}", f"x{t + 1}"
        rule = allowed and eval(f"lambda {x}, {u}: allowed({x}, {u})", {"allowed": allowed})
        game.defender.decision(u, options, observes=[x], allowed=rule)
        game.chance(y, law, parents=[x, u])
        game.defender.utility(payoff, [x, u, y])
    return game


def by_fine_grid(rounds, states, options, outcomes, payoff):
    """The values and the choices at the first round. `outcomes` gives equally likely next states on a last axis."""
    x, u = states[:, None, None], options[:, None]
    following, values = outcomes(x, u), np.zeros(len(states))
    for _ in range(rounds):
        worth = (payoff(x, u, following) + np.interp(following, states, values)).mean(-1)
        values = worth.max(1)
    return values, options[worth.argmax(1)]


def test_a_spline_is_exact_for_quadratics_and_does_not_ring_at_a_jump():
    rng = np.random.default_rng(0)
    xs, ys = np.sort(rng.normal(size=(2, 8)))
    x, y = rng.uniform(xs[0], xs[-1], 100), rng.uniform(ys[0], ys[-1], 100)
    at = {"x": Array((Axis.ROW,), x), "y": Array((Axis.ROW,), y)}

    def bowl(x, y):
        return 1 + x - 3 * x * x + 2 * x * y - y * y

    assert Spline(("x", "y"), [xs, ys], {}, bowl(xs[:, None], ys), True).at(at).data == pytest.approx(bowl(x, y))
    step = Spline(("x",), [xs], {}, 1.0 * (xs > xs[3])).at(at).data
    assert 0 <= step.min() <= step.max() <= 1


def test_broad_binomial_quantiles_are_exact():
    rng = np.random.default_rng(0)
    n, p, u = np.round(10 ** rng.uniform(1, 6, 5000)), rng.random(5000), special.ndtr(rng.uniform(-5, 5, 5000))
    assert (inversions.QUANTILES["binomial"](u, n, p) == stats.binom.ppf(u, n, p)).all()


def test_more_rounds_than_could_be_nested_match_the_riccati_recursion():
    rounds, weight, constant = 14, 0.0, 0.0
    game = chain(rounds, stats.norm(0, 2), baid.Interval(-40, 40), lambda x, u: stats.norm(1.2 * x + u), steering)
    for _ in range(rounds):
        constant, gain = constant + 1 + weight, 1.2 * (1 + weight) / (2 + weight)
        weight = 1.2 * gain
    solution = game.solve(rng=0)
    assert near(solution.expected_utility, -4 * weight - constant, 0.002)
    assert solution.policy("u0")([-3, 0.5]) == pytest.approx(-gain * np.array([-3, 0.5]), abs=0.01)
    assert solution.decide("u0", x0=25.0) == pytest.approx(-25 * gain, rel=0.01)  # which is far beyond the grid
    assert (set(solution.methods.values()), solution.gap) == ({"interpolation"}, None)
    assert "approximate" in str(game.schedule())


def steering(x, u, y):
    return -y * y - u * u


def test_a_jump_is_located_and_saved(tmp_path):
    """With a fixed cost for each order, she orders a great deal below some stock, and nothing above it."""

    def payoff(x, u, y):
        return -8 * (u > 0) - 0.5 * u - np.maximum(y, -6 * y)

    solution = chain(2, stats.norm(3, 3), baid.Interval(0, 25), lambda x, u: stats.norm(x + u - 4), payoff).solve(rng=0)
    states = np.linspace(-12, 24, 721)
    values, orders = by_fine_grid(2, states, np.linspace(0, 25, 126), lambda x, u: x + u - 4 + NOISE, payoff)
    assert near(solution.expected_utility, np.interp(stats.norm(3, 3).ppf(LEVELS), states, values).mean(), 0.002)
    stocks = np.linspace(0, 8, 801)
    ours = solution.policy("u0")(stocks)
    assert stocks[ours > 0].max() == pytest.approx(states[orders > 0].max(), abs=0.07)
    assert ours[ours > 0].min() > 3
    solution.save(tmp_path / "stock.json")
    saved = baid.load(tmp_path / "stock.json")
    assert [saved.decide("u0", x0=x) for x in stocks[::40]] == pytest.approx(ours[::40], abs=1e-6)


def test_an_allowed_rule_on_a_scale_of_many_decades():
    """With logarithmic utility, she spends an equal share of what is left in each round."""
    game = chain(
        2,
        stats.lognorm(2.5, scale=100),
        baid.Interval(0, 1e7),
        lambda x, u: stats.lognorm(0.3, scale=np.maximum(x - u, 0) + 1e-6),
        lambda x, u, y: np.log(u + 1e-6),
        allowed=lambda x, u: u <= x,
    )
    solution, wealth = game.solve(rng=0), np.geomspace(1, 1e5, 11)
    assert solution.policy("u0")(wealth) == pytest.approx(wealth / 2, rel=0.02)
    assert (solution.policy("u1")(wealth) <= wealth).all()
    assert near(solution.expected_utility, 2 * np.log(100 / 2), 0.002)


def test_listed_choices_after_heavy_tailed_readings():
    def payoff(x, u, y):
        return -3.0 * u - np.minimum(y * y, 30)

    law, states = stats.t(2), np.sinh(np.linspace(-6, 6, 601))
    solution = chain(3, law, [0, 1], lambda x, u: stats.t(2, loc=x * (1 - u)), payoff).solve(rng=0)
    values, choices = by_fine_grid(3, states, np.arange(2), lambda x, u: x * (1 - u) + law.ppf(LEVELS[2::5]), payoff)
    assert near(solution.expected_utility, np.interp(law.ppf(LEVELS), states, values).mean(), 0.002)
    switch = states[choices == 0].max()
    assert list(solution.policy("u0")([switch - 0.05, switch + 0.07, 1e9])) == [0, 1, 1]


def test_a_rare_disaster_is_kept_at_a_distance():
    """Plain draws reach three or four standard deviations, and would let her run just that close to the cliff."""
    law, options = (lambda x, u: stats.norm(x + u + 1)), baid.Interval(-6, 0)
    solution = chain(2, stats.uniform(0, 2), options, law, lambda x, u, y: -u * u - 1e7 * (y > 5)).solve(rng=0)
    x = np.linspace(0, 2, 21)

    def loss(u):
        return u * u + 1e7 * stats.norm.sf(4 - x - u)

    assert loss(solution.policy("u1")(x)).mean() < 1.02 * loss(np.linspace(-6, 0, 601)[:, None]).min(0).mean()


def test_a_peak_beside_a_cliff_is_not_taken_for_a_parabola():
    law, options = (lambda x, u: stats.norm(x + u)), baid.Interval(-12, 0)
    solution = chain(2, stats.norm(1), options, law, lambda x, u, y: -u * u - 30 * (y > 2)).solve(rng=0)
    x = np.linspace(0, 2, 41)

    def loss(u):
        return u * u + 30 * stats.norm.sf(2 - x - u)

    assert loss(solution.policy("u1")(x)).mean() < 1.006 * loss(np.linspace(-12, 0, 2401)[:, None]).min(0).mean()


def test_a_stock_of_whole_units_is_not_taken_for_a_few_bins():
    """Each round could take it past any range that trial plays show."""
    game, stocks, demand = baid.Diagram(), np.arange(-90, 91), np.arange(25)
    game.chance("x0", stats.poisson(3))
    values = np.zeros(len(stocks))
    for t in range(4):
        x, u, d, y = f"x{t}", f"u{t}", f"d{t}", f"x{t + 1}"
        game.defender.decision(u, [0, 4], observes=[x])
        game.chance(d, stats.poisson(3))
        game.derived(y, lambda x, u, d: x + u - d, parents=[x, u, d])
        game.defender.utility(lambda y: -abs(y), [y])
        following = [np.clip(stocks[:, None] + order - demand, -90, 90) + 90 for order in (0, 4)]
        values = ((values - abs(stocks))[np.array(following)] @ stats.poisson.pmf(demand, 3)).max(0)
    assert near(game.solve(rng=0).expected_utility, values @ stats.poisson.pmf(stocks, 3), 0.002)


def test_a_sum_of_counts_is_not_cut_off_where_ordinary_plays_end():
    game, totals = baid.Diagram(), np.arange(20, 99)
    game.chance("north", stats.poisson(10))
    game.chance("south", stats.poisson(10))
    game.derived("calls", lambda north, south: north + south)
    game.defender.decision("hire", [0, 1], observes=["calls"])
    game.defender.utility(lambda hire, calls: hire * (calls - 20))
    assert near(game.solve(rng=0).expected_utility, (totals - 20) @ stats.poisson.pmf(totals, 20), 0)


def duel(rounds, aim=None):
    """She pulls a state to 0, and he to his aim."""
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    game.chance("x0", stats.norm(0, 2))
    A.uncertain("aim", aim or stats.uniform(1, 2))
    for t in range(rounds):
        x, u, a, y = f"x{t}", f"u{t}", f"a{t}", f"x{t + 1}"
        D.decision(u, baid.Interval(-12, 12), observes=[x])
        A.decision(a, baid.Interval(-8, 8), observes=[x, u])
        game.chance(y, lambda x, u, a: stats.norm(x + u + a), parents=[x, u, a])
        D.utility(steering, [x, u, y])
        A.utility(lambda y, a, aim: -((y - aim) ** 2) - 3 * a * a, [y, a, "aim"])
    return game


def test_he_moves_in_each_round():
    """In the last round he goes a quarter of the way from x + u to his aim, so she plays -(12 + 18 x) / 50."""
    solution = duel(3).solve(types=256, rng=0)
    x = np.array([-2.0, 0.0, 3.0])
    assert solution.policy("u2")(x) == pytest.approx(-(12 + 18 * x) / 50, abs=0.01)
    assert solution.methods["a0"] == "interpolation"
    assert any("fresh attacker" in note for note in solution.notes)


def test_she_needs_no_history_against_a_single_type():
    solution = duel(3, {2.0: 1}).solve(rng=0)
    assert solution.decide("u2", x2=3.0) == pytest.approx(-(12 + 18 * 3) / 50, abs=0.01)
    assert len(solution.notes) == 1 and "solved on grids" in solution.notes[0]


@pytest.mark.parametrize("rounds", [2, 3])
def test_a_stock_is_shared_out_over_the_rounds(rounds, with_thresholds):
    """To use more than there is would leave the next round no option. Three nested searches are too slow."""
    with_thresholds(nested_cost=thresholds.Thresholds().nested_cost)
    law, payoff = lambda x, u: x - u, lambda x, u, y: np.sqrt(u)
    solution = chain(rounds, stats.uniform(1, 1), baid.Interval(0, 2), law, payoff, lambda x, u: u <= x).solve(rng=0)
    assert (solution.methods["u0"] == "interpolation") == (rounds == 3)
    assert solution.decide("u0", x0=1.5) == pytest.approx(1.5 / rounds, rel=0.01)


def test_a_level_k_attacker_who_switches():
    """He attacks once the state passes a level that depends on his type, so each type has a jump of his own."""
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    A.uncertain("nerve", stats.uniform(0, 1))
    D.decision("guard", baid.Interval(0, 1))
    game.chance("gap", lambda guard: stats.uniform(0, 2 - guard))
    A.decision("force", baid.Interval(0, 3), observes=["gap"])
    D.decision("repair", baid.Interval(0, 3), observes=["force"])
    A.believes("repair", baid.LevelK(1))
    A.utility(lambda force, gap, nerve: 2 * gap * force - force**2 - nerve * (force > 0))
    D.utility(lambda guard, force, repair: -(guard**2) - force - (force - repair) ** 2)
    solution, guard = game.solve(types=512, rng=0), np.linspace(0, 1, 201)
    worth = -(guard**2) - ((2 - guard) ** 2 - 0.5) / (2 * (2 - guard))  # he uses a force of `gap`, if gap² > nerve
    assert solution.decide("guard") == pytest.approx(guard[worth.argmax()], abs=0.03)
    assert near(solution.expected_utility, worth.max(), 0.002)
    plays = solution.sample(2000)
    attacks = plays["force"] > 0
    assert np.mean(attacks != (plays["gap"] ** 2 > plays["nerve"])) < 0.005
    assert np.quantile(np.abs(plays["force"] - plays["gap"])[attacks], 0.99) < 0.05


def test_the_private_value_auction_up_to_its_kink():
    values = np.linspace(0, 1.1, 56)
    bids = auction.auction(None).solve(rng=0).policy("her_bid")(values)
    assert bids == pytest.approx(np.minimum(values, 1) / 2, abs=0.003)


def test_a_history_that_no_grid_holds_is_refused_with_a_remedy():
    def tracking(observed):
        game = baid.Diagram()
        game.chance("x0", stats.norm())
        for t in range(5):
            x, u, y = f"x{t}", f"u{t}", f"x{t + 1}"
            game.chance(f"reading{t}", lambda x: stats.norm(x), parents=[x])
            game.defender.decision(u, baid.Interval(-9, 9), observes=[f"{name}{t}" for name in observed])
            game.chance(y, lambda x, u: stats.norm(x + u), parents=[x, u])
            game.defender.utility(steering, [x, u, y])
        return game

    with pytest.raises(baid.LimitError, match=r"too much for a grid.*hidden nodes. Let the move observe those"):
        tracking(["reading"]).solve()
    assert tracking(["reading", "x"]).solve(rng=0).decide("u4", x4=2.0) == pytest.approx(-1, abs=0.01)


def steering_unseen(rounds):
    game = baid.Diagram()
    game.chance("x0", stats.norm(0, 2))
    for t in range(rounds):
        x, y, u, after = f"x{t}", f"y{t}", f"u{t}", f"x{t + 1}"
        game.chance(y, lambda x: stats.norm(x), parents=[x])
        game.defender.decision(u, baid.Interval(-8, 8), observes=[y])
        game.chance(after, lambda x, u: stats.norm(x + u), parents=[x, u])
        game.defender.utility(lambda x, u: -(x**2) - u**2, [after, u])
    return game


def test_three_rounds_of_steering_a_hidden_state_are_refused_with_a_remedy():
    with pytest.raises(baid.LimitError, match="Let the move observe those"):
        steering_unseen(3).solve()


def test_two_rounds_of_steering_a_hidden_state():
    """The closed form is that of linear-quadratic control on a Kalman filter's mean."""
    solution = steering_unseen(2).solve(rng=0)
    informed, unsure = 0.6 * 4 + 1.5 + 1, 0.9 * 0.8 + 0.5 * 1.8 / 2.8
    value, stderr = solution.expected_utility
    assert value == pytest.approx(-informed - unsure, abs=4 * stderr)
    assert solution.decide("u0", y0=1.0) == pytest.approx(-0.6 * 0.8, abs=0.01)
