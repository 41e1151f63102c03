"""A policy that follows numbers is saved as a tree, which agrees with it on 99.8% of plays."""

import numpy as np
import pytest
from scipy import stats

import baid
from baid.analysis import growing

CLAIM, WIDE = stats.lognorm(2.5, scale=1000), stats.lognorm(2)


def watching(laws, options, utility):
    game = baid.Diagram()
    for name, law in laws.items():
        game.chance(name, law)
    game.defender.decision("act", options, observes=list(laws))
    game.defender.utility(utility)
    return game


@pytest.fixture
def reloaded(tmp_path):
    def reload(solution):
        solution.save(tmp_path / "saved.json")
        return baid.load(tmp_path / "saved.json")

    return reload


def plays(policy, laws, count):
    """Observations that SciPy draws, and a policy's choice at each."""
    rng = np.random.default_rng(7)
    seen = {name: law.rvs(count, random_state=rng) for name, law in laws.items()}
    return seen, np.array([policy(**dict(zip(seen, row))) for row in zip(*seen.values())])


@pytest.mark.parametrize(
    ("laws", "options", "utility"),
    [
        pytest.param({"x": CLAIM}, 2, lambda act, x: act * (x - 2000), id="threshold"),
        pytest.param({"x": stats.lognorm(5)}, 9, lambda act, x: -((act - 4 - np.log10(x)) ** 2), id="decades"),
        pytest.param({"x": stats.pareto(0.5)}, 2, lambda act, x: act * np.sin(3 * np.log(x)), id="stripes"),
        pytest.param({"x": stats.cauchy(1e6, 0.01)}, 2, lambda act, x: act * np.tanh(x - 1e6), id="far and narrow"),
        pytest.param({"x": stats.beta(0.1, 0.1)}, 2, lambda act, x: act * (x * (1 - x) - 1e-8), id="both ends"),
        pytest.param(
            {"x": stats.geom(0.002)}, 3, lambda act, x: [0, np.tanh(x - 7.5), 2 * np.tanh(x - 900.5)][act], id="count"
        ),
        pytest.param({"x": CLAIM, "y": WIDE}, 2, lambda act, x, y: act * (np.log(x * y) - 7), id="product"),
        pytest.param(
            {"x": CLAIM, "y": stats.poisson(300)}, 2, lambda act, x, y: act * ((x > 500) * (y > 290) - 0.5), id="corner"
        ),
        pytest.param(
            {"x": stats.norm(), "y": stats.expon(), "k": stats.randint(1, 4)},
            2,
            lambda act, x, y, k: act * (x * x + y * y - k),
            id="discs",
        ),
        pytest.param({"x": WIDE, "y": WIDE}, 30, lambda act, x, y: -abs(act - np.minimum(2 * x + y, 40)), id="ladder"),
        pytest.param(
            dict.fromkeys("abcd", WIDE), 2, lambda act, a, b, c, d: act * np.tanh(a + 2 * b + c - d - 9), id="four"
        ),
        pytest.param(
            {"x": stats.norm(), "y": stats.norm()}, 2, lambda act, x, y: act * (y - np.abs(x) ** 0.5), id="cusp"
        ),
    ],
)
def test_a_loaded_policy_takes_the_best_option(laws, options, utility, reloaded):
    """At a rate of 0.2%, 3,000 plays miss 6 times on average. The trees do better, so no margin is allowed."""
    policy = reloaded(watching(laws, range(options), utility).solve(rng=0)).policy("act")
    seen, chosen = plays(policy, laws, 3000)
    best = np.argmax(np.broadcast_arrays(*(utility(act, **seen) for act in range(options))), 0)
    assert np.count_nonzero(chosen != best) <= 6 and len(set(best)) > 1 and policy.tolerance == 0


def test_a_threshold_that_plays_seldom_reach_is_kept_sharp(reloaded):
    cut = CLAIM.isf(1e-7)
    loaded = reloaded(watching({"x": CLAIM}, [0, 1], lambda act, x: act * np.log(x / cut)).solve(rng=0))
    assert [loaded.decide("act", x=cut * factor) for factor in (0.999, 1.001)] == [0, 1]
    for value in -1e6, 1e30, float("nan"), "many":
        with pytest.raises(baid.ModelError, match="covers 'x' from"):
            loaded.decide("act", x=value)
    with pytest.raises(baid.ModelError, match="it depends on 'x'"):
        loaded.decide("act")


def test_amounts_that_span_decades_are_each_kept_closely(reloaded):
    game = watching({"x": WIDE}, baid.Interval(0, 1e3), lambda act, x: -(np.log((act + 1e-3) / x) ** 2))
    seen, chosen = plays(reloaded(game.solve(rng=0)).policy("act"), {"x": WIDE}, 2000)
    assert np.count_nonzero(~np.isclose(chosen, np.clip(seen["x"] - 1e-3, 0, 1e3), 0.02, 0.003)) <= 4


def test_an_amount_may_jump(reloaded):
    """She pays a fixed cost of 1 to close a gap, so she closes only those above 1."""
    game = watching({"x": WIDE}, baid.Interval(0, 9), lambda act, x: -((act - np.log1p(x)) ** 2) - (act > 0))
    seen, chosen = plays(reloaded(game.solve(rng=0)).policy("act"), {"x": WIDE}, 2000)
    gap = np.log1p(seen["x"])
    assert np.count_nonzero(~np.isclose(chosen, gap * (gap > 1), 0.02, 0.02)) <= 4


def test_she_may_observe_his_allocation_and_her_own_earlier_amount(reloaded):
    game = baid.Diagram()
    D, A = game.defender, game.attacker
    D.decision("stock", baid.Interval(0, 9))
    A.uncertain("skill", stats.lognorm(1.5))
    A.decision("tools", baid.Subset({"saw": 1, "drill": 1}, 2))
    A.utility(lambda tools, skill: tools["saw"] * (skill - 1) + tools["drill"] * (skill - 50))
    game.chance("x", CLAIM)
    D.decision("act", [0, 1], observes=["tools", "x"])
    D.utility(lambda stock: -((stock - 3) ** 2), name="held")
    D.utility(lambda act, tools, x, stock: act * np.tanh(x - 99 * tools["saw"] - 900 * tools["drill"] - stock) / 1e3)
    loaded = reloaded(game.solve(1024, rng=0))
    for tools, cut in ({}, 3), ({"saw": 1}, 102), ({"saw": 1, "drill": 1}, 1002):
        assert [loaded.decide("act", tools=tools, x=cut * factor) for factor in (0.8, 1.2)] == [0, 1]


def test_an_earlier_amount_that_is_nearly_always_zero_is_still_followed(reloaded):
    game = baid.Diagram(recall=False)
    game.chance("x", stats.norm())
    game.defender.decision("first", baid.Interval(0, 10), observes=["x"])
    game.defender.decision("act", [0, 1], observes=["first"])
    game.defender.utility(lambda first, x: -((first - x + 2) ** 2), name="near")
    game.defender.utility(lambda act, first: 1e-4 * act * (first - 0.5), name="after")
    loaded = reloaded(game.solve(rng=0))
    assert [loaded.decide("act", x=x) for x in (0, 2.45, 2.55, 4)] == [0, 0, 1, 1]


def test_he_responds_to_the_amounts_that_she_takes_at_skewed_readings():
    """She stocks the log of her reading. He knows that, sees the reading, and strikes if the stock is below 0.5."""
    game = watching({"x": WIDE}, baid.Interval(0, 9), lambda act, x: -((act - np.log1p(x)) ** 2))
    game.attacker.decision("strike", [0, 1], observes=["x"])
    game.attacker.utility(lambda strike, act: strike * (0.5 - act))
    game.attacker.believes("act", 9.0)
    game.defender.utility(lambda strike: -strike, name="harm")
    score = game.solve(rng=0).evaluate({}, known=True)
    assert score.value == pytest.approx(-WIDE.cdf(np.expm1(0.5)), abs=0.003 + 4 * score.stderr)


def test_a_policy_that_no_tree_can_hold_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(growing, "MOST_NODES", 16)
    solution = watching({"x": stats.norm()}, [0, 1], lambda act, x: act * np.sin(40 * x)).solve(rng=0)
    with pytest.raises(baid.LimitError, match=r"'act' is too intricate.*binned copies of 'x'"):
        solution.save(tmp_path / "saved.json")
    solution.report(tmp_path / "report.html", quick=True)
    assert "is too intricate" in (tmp_path / "report.html").read_text("utf-8")
    assert not (tmp_path / "saved.json").exists()
