"""Limits on risk measures, against every deterministic policy of small random games, and against closed forms."""

import itertools

import numpy as np
import pytest
from scipy import stats

import baid

LOSSES = np.array([0.0, 3, 10, 40])
MEASURES = {
    baid.Mean("loss"): lambda law: law @ LOSSES,
    baid.Exceedance("loss", 3): lambda law: law[2:].sum(),
    baid.Quantile("loss", 0.7): lambda law: LOSSES[np.searchsorted(law.cumsum(), 0.7)],
    baid.CVaR("loss", 0.6): lambda law: min(t + law @ np.maximum(LOSSES - t, 0) / 0.4 for t in LOSSES),
}


def staged(seed):
    """She builds, he strikes, she sees an alarm and responds. Gives the game, and each policy's worth and law."""
    rng = np.random.default_rng(seed)
    his, alarms = rng.normal(size=(2, 3, 2)), rng.dirichlet([1, 1], 2)
    laws, costs = rng.dirichlet([1] * 4, (3, 2, 3)), rng.normal(size=(3, 3))
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    A.uncertain("kind", {0: 0.3, 1: 0.7})
    D.decision("build", range(3))
    A.decision("strike", range(2), observes=["build"])
    game.chance("alarm", alarms, parents=["strike"])
    D.decision("respond", range(3), observes=["alarm"], allowed=lambda build, respond: build + respond < 4)
    game.chance("loss", laws, states=LOSSES.tolist(), parents=["build", "strike", "respond"])
    D.utility(costs, ["build", "respond"])
    D.utility(lambda loss: -0.01 * loss)
    A.utility(his, ["kind", "build", "strike"])
    policies = []
    for build, *responses in itertools.product(range(3), repeat=3):
        joint = (np.array([0.3, 0.7]) @ np.eye(2)[his[:, build].argmax(1)])[:, None] * alarms
        law = np.einsum("sa,sal->l", joint, laws[build][:, responses])
        if build + max(responses) < 4:
            policies.append((joint.sum(0) @ costs[build, responses] - 0.01 * law @ LOSSES, law))
    return game, policies


@pytest.mark.parametrize("way", [{}, {"sequences": 0}], ids=["programme", "prices"])
@pytest.mark.parametrize("measure", MEASURES, ids=lambda measure: type(measure).__name__)
@pytest.mark.parametrize("seed", range(3))
def test_the_best_policy_within_a_limit(seed, measure, way, with_thresholds):
    with_thresholds(**way)
    game, policies = staged(seed)
    risks = [MEASURES[measure](law) for _, law in policies]
    limit = np.quantile(risks, 0.25) + 1e-6
    best = max(worth for (worth, _), risk in zip(policies, risks) if risk <= limit)
    game.defender.requires(measure, most=limit)
    solution = game.solve(rng=0)
    assert solution.measure(measure).value <= limit
    assert solution.expected_utility.value - 1e-9 <= best <= solution.expected_utility.value + solution.gap + 1e-9
    assert way or solution.gap == pytest.approx(0, abs=1e-12)


@pytest.mark.parametrize("measure", MEASURES, ids=lambda measure: type(measure).__name__)
def test_a_limit_that_no_policy_meets_gives_the_least(measure):
    game, policies = staged(4)
    least = min(MEASURES[measure](law) for _, law in policies)
    game.defender.requires(measure, most=least - 0.01)
    with pytest.raises(baid.ModelError, match=f"least that she can attain is {least:.4g}"):
        game.solve()


def test_two_limits_and_a_lower_one():
    game, policies = staged(1)
    means = sorted(law @ LOSSES for _, law in policies)[7:]
    game.defender.requires(baid.Mean("loss"), least=means[3] - 1e-6, most=means[6] + 1e-6)
    best = max(worth for worth, law in policies if means[3] <= law @ LOSSES <= means[6])
    solution = game.solve()
    assert solution.expected_utility.value == pytest.approx(best)
    assert "She requires the mean of loss at most" in str(solution) and "Next best" not in str(solution)
    [scenario] = solution.compare({"same": game.replace()}).values()
    assert scenario.expected_utility.value == pytest.approx(best)


def test_the_frontier_is_the_best_at_each_limit():
    (game, policies), measure = staged(2), baid.Mean("loss")
    frontier = game.solve().frontier(measure)
    for point in frontier:
        best = max(worth for worth, law in policies if law @ LOSSES <= point.limit * (1 + 1e-9))
        assert point.expected_utility.value == pytest.approx(best)
    assert len(frontier.to_frame()) == 10 and frontier.plot().get_ylabel() == "expected utility"
    assert "No policy meets -1" in str(game.solve().frontier(measure, [-1, 50]))


def test_a_continuous_choice_stops_at_its_limit():
    """A loss of mean 1 / (1 + spend) passes 2 with probability exp(-2 - 2 spend)."""
    game = baid.Diagram()
    game.defender.decision("spend", baid.Interval(0, 10))
    game.chance("loss", lambda spend: stats.expon(scale=1 / (1 + spend)))
    game.defender.utility(lambda spend, loss: -spend - loss)
    game.defender.requires(baid.Exceedance("loss", 2), most=np.exp(-6))
    solution = game.solve(rng=0)
    assert solution.decide("spend") == pytest.approx(2, abs=0.02)
    assert solution.gap is None


def test_a_retention_rises_to_its_limit_on_a_cvar():
    """Every loss of the worst tenth passes the retention, so the CVaR is 0.9 of that and 0.1 of the losses' own."""
    losses = stats.expon.ppf((np.arange(200) + 0.5) / 200)
    game = baid.Diagram()
    game.defender.decision("kept", baid.Interval(0, 6))
    game.chance("loss", dict.fromkeys(losses.tolist(), 1 / 200))
    game.derived("net", lambda loss, kept: np.minimum(loss, kept) + 0.1 * np.maximum(loss - kept, 0))
    game.defender.utility(lambda net, kept: -net - 1.5 * np.exp(-kept))
    game.defender.requires(baid.CVaR("net", 0.9), most=0.9 * 2 + 0.1 * losses[-20:].mean())
    assert game.solve(rng=0).decide("kept") == pytest.approx(2, abs=0.01)


def test_a_limit_that_draws_cannot_settle_is_said_to_be_so():
    game = baid.Diagram()
    game.chance("count", stats.poisson(3))
    game.chance("loss", lambda count: stats.norm(count, 1))
    game.defender.requires(baid.Mean("loss"), most=3)
    assert "only within sampling error" in " ".join(game.solve(rng=0).notes)


def test_the_exceedance_curve_is_that_of_the_law():
    game = baid.Diagram()
    game.defender.decision("scale", [1.0, 5.0])
    game.chance("storm", {1: 0.5, 2: 0.5})
    game.chance("loss", lambda scale, storm: stats.expon(scale=scale * storm))
    game.defender.utility(lambda loss: -loss)
    game.defender.requires(baid.Quantile("loss", 0.99), most=20)
    ax = game.solve(rng=0).plot_exceedance("loss", {"Today": {"scale": 5.0}}, unsure="storm")
    *curves, tolerance = ax.lines
    for line, scale in zip(curves, (1, 5), strict=True):
        losses, chances = (values[line.get_ydata() > 1e-4] for values in line.get_data())
        assert chances == pytest.approx((np.exp(-losses / scale) + np.exp(-losses / scale / 2)) / 2, rel=0.03)
    assert tolerance.get_xydata()[0] == pytest.approx([20, 0.01])
    assert (ax.get_xscale(), ax.get_yscale(), len(ax.collections)) == ("log", "log", 1)


def test_a_set_of_controls_and_insurance():
    costs, cuts, covers = {"a": 2, "b": 3, "c": 4, "d": 1.5}, {"a": 0.5, "b": 0.9, "c": 1.1, "d": 0.2}, {0: 0, 20: 5}
    game = baid.Diagram()
    game.defender.decision("controls", baid.Subset(costs, 8))
    game.defender.decision("cover", list(covers))
    game.chance("gross", lambda controls: stats.expon(scale=8 * np.exp(-controls.total(cuts))))
    game.derived("net", lambda gross, cover: np.maximum(gross - cover, 0))
    game.defender.utility(lambda controls, cover, net: -controls.total(costs) - covers[cover] - net)
    game.defender.requires(baid.Exceedance("net", 10), most=1e-3)
    plans = {}
    for *flags, cover in itertools.product(*[(0, 1)] * 4, covers):
        mean, spent = 8 * np.exp(-np.dot(flags, [*cuts.values()])), np.dot(flags, [*costs.values()])
        if spent <= 8 and np.exp(-(10 + cover) / mean) <= 1e-3:
            plans[(*flags, cover)] = spent + covers[cover] + mean * np.exp(-cover / mean)
    solution = game.solve(rng=0)
    assert (*solution.decide("controls").values(), solution.decide("cover")) == min(plans, key=plans.get)
    assert solution.gap == 0


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda game: game.defender.requires(baid.Mean("loss")), "most= or least="),
        (lambda game: game.defender.requires("loss", most=1), "A risk measure is"),
        (lambda game: baid.CVaR("loss", 99), "between 0 and 1"),
        (lambda game: game.defender.requires(baid.Mean("los"), most=1) or game.solve(), "Did you mean 'loss'"),
        (lambda game: game.defender.requires(baid.Mean("kind"), most=1) or game.solve(), "'kind' is not one"),
        (lambda game: game.defender.requires(baid.CVaR("loss", 0.5), least=1) or game.solve(), "Give most="),
    ],
)
def test_a_faulty_limit(make, message):
    with pytest.raises(baid.ModelError, match=message):
        make(staged(0)[0])
