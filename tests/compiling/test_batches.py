"""Plain Python that runs on batches gives, in every cell, what one call for that cell gives, or fails as that does."""

import bisect
import enum
import functools
import linecache
import math
import random
import statistics
import sys
from collections import defaultdict, namedtuple
from dataclasses import dataclass
from math import exp
from types import SimpleNamespace
from unittest import mock

import numpy as np
import pytest
from scipy import stats
from test_rules import assert_near, new

import baid
from baid.compiling.batches import splitting
from baid.compiling.batches.calling import Batches
from baid.compiling.distributions import Point
from baid.compiling.domains import NUMBER, WHOLE, Domain
from baid.compiling.grids import Column, aligned
from baid.compiling.laws import law_of
from baid.compiling.reach import reach
from baid.compiling.vectorise import Caller
from reductions.core.arrays import Array, Axis, Span

RNG = np.random.default_rng(0)
ODD = [0.0, -0.0, 1.0, 2.5, 0.125, -1.5, 1e308, 1e-320, 800.0, math.inf, -math.inf, math.nan]
COLUMNS = {
    "x": Column("x", NUMBER, Array(["row"], np.append(RNG.normal(1, 2, 48), ODD))),
    "u": Column("u", NUMBER, Array(["row"], RNG.random(60))),
    "n": Column("n", WHOLE, Array(["row"], np.append(RNG.poisson(2, 57), [-3.0, 40, 2.0**40]))),
    "d": Column("d", Domain(states=(0, 0.5, 2)), Span("d", 0, 3)),
    "flag": Column("flag", Domain(states=(False, True)), Array(["row"], RNG.integers(2, size=60))),
    "kind": Column("kind", Domain(states=("spy", "thief")), Span("kind", 0, 2)),
    "rng": Column("rng", None, Array([Axis.ITEM, "row"], RNG.random((4, 60)))),
    "hours": Column("hours", Domain(items=("day", "night")), Array([Axis.ITEM, "row"], 5 * RNG.random((2, 60)))),
}


def same(ours, theirs):
    ours, theirs = np.asarray(ours).item(), np.asarray(theirs).item()
    if ours == theirs or (ours != ours and theirs != theirs):
        return True
    return math.isclose(ours, theirs, rel_tol=1e-12, abs_tol=1e-14)


def counted_runs():
    return mock.patch.object(splitting, "Lockstep", wraps=splitting.Lockstep)


def compare(rule, names=None, parted=False):
    """Check each cell against a plain call. Give the runs and calls that a cell took, or None if it took no run."""
    columns = [COLUMNS[name] for name in names or baid.model.rules.arguments(rule)]
    failed, calls = {}, set()

    def excused(results, index):
        failed[index] = type(sys.exception())
        return True

    def plainly(*values):
        calls.add(repr(values))
        return rule(*values)

    batches = Batches(rule, reach(rule, (), ()), excused)
    batches._fewest, batches._parted = 1, parted
    with np.errstate(all="ignore"), counted_runs() as runs:
        if not (results := batches(columns, plainly, trial=False)):
            return None
        shape = tuple(results.sizes.values())
        found = {}
        for index, law in results.pieces:
            cells = np.arange(math.prod(shape)).reshape(shape)[index]
            parameters = {key: np.broadcast_to(value, cells.shape).ravel() for key, value in law.parameters.items()}
            for place, cell in enumerate(cells.ravel()):
                assert cell not in found
                found[cell] = type(law), {key: values[place] for key, values in parameters.items()}
        data = [aligned(column, results.sizes, full=True) for column in columns]
        for cell, at in enumerate(np.ndindex(shape)):
            values = [column.decode(held[(..., *at)]) for column, held in zip(columns, data)]
            try:
                truth = law_of(rule(*values))
            except Exception as error:
                assert failed.get(at) is type(error) and cell not in found, values
                continue
            kind, parameters = found[cell]
            assert kind is type(truth), values
            assert all(same(value, truth.parameters.get(key, 0)) for key, value in parameters.items()), values
            assert parameters.keys() >= truth.parameters.keys(), values
    return (len(calls) + runs.call_count) / math.prod(shape)


RATES, STEPS, BANDS = {0: 0.1, 1: 0.25, 2: 1, 3: 4.0}, [0.2, 0.5, 0.9], ["low", "mid", "high", "top"]
TIERS = [{"limit": 0, "rate": 0.1}, {"limit": 2, "rate": 0.3}, {"limit": math.inf, "rate": 0.5}]
GRID, NORMAL = np.arange(12.0).reshape(4, 3), stats.norm(1, 2)
Site = namedtuple("Site", "name value")
SITES = [Site("day", 3), Site("night", 1.5)]
Side = enum.Enum("Side", "SPY THIEF")
SETTINGS = SimpleNamespace(cap=2, curves={"spy": math.sqrt, "thief": lambda u: 1 - exp(-u)})


@dataclass
class Insurer:
    excess: float = 0.3

    def pays(self, loss):
        return 0 if loss < self.excess else self.scaled(loss - self.excess)

    @staticmethod
    def scaled(loss):
        return math.log1p(loss)

    def __call__(self, loss):
        return loss - self.pays(loss)


INSURER = Insurer()


def value(gain, aversion=2.25):
    if gain >= 0:
        return gain**0.88
    return -aversion * (-gain) ** 0.88


@functools.cache
def factorial(n):
    return 1 if n < 2 else n * factorial(n - 1)


def tiers(x, u):
    total = 0
    for tier in TIERS:
        if x <= tier["limit"]:
            break
        total += tier["rate"] * u
    else:
        return -1
    return total


def halvings(u):
    steps = 0
    while u > 0.05:
        u /= 2
        steps += 1
    return steps


def caught(x, n):
    try:
        return math.log(x) / n
    except ZeroDivisionError:
        return -7
    except ValueError:
        return -8


def matched(n, kind):
    match kind, n:
        case "spy", 0 | 1:
            return 5
        case _, count if count > 3:
            return count / 2
    return 0


def imports(u):
    from math import sqrt

    return sqrt(u) if u > 0.5 else u


def filled(u, n):
    chances = RATES.copy()
    chances[0] = u if n else 0
    chances[1] += u
    return chances


def tallied(u, n):
    chances = defaultdict(float)
    try:
        for k in range(2):
            chances[min(n, k)] += 1 / (u > 0.1)
    except Exception:
        return 0
    return chances


def checks(x, u):
    if not 0 <= u < 0.95:
        raise ValueError("no share")
    assert x == x
    return u


def scores(x, u, n):
    total, seen, weights = 0, [], {"odd": 1}
    for step in STEPS:
        if u < step:
            total -= 1
            continue
        if x > step:
            gap = x - step
            total += gap * weights["odd"]
        elif n:
            total, last = total + 0.5, step
        if n > 3 * step:
            seen.append(step)
            weights["odd"] = 2
    return total + len(seen) + (last if u > 0.5 else 0)


STYLES = [
    scores,
    lambda u, n: sum(step * u for step in STEPS if u > step if n) + len([step for step in STEPS if n > step]),
    lambda x, u, d: min(x, 2) - d if u > 0.3 else -math.exp(-x),
    lambda x, u, flag: (x > 0 and u) or (not flag and 0.2 < u <= 0.7),
    lambda x, n: (x > 0) + (n > 1) - (x > 2) * 3,
    lambda x, u: max(0, min(x, 1), u) + min([x, u]) + max(v * u for v in (1, -1)) + max(math.nan, x, key=abs),
    lambda x, u: min(x, u) if u > 0.5 else min(u, x),
    lambda x, n: round(x) + int(x) + math.floor(x) + math.ceil(x) + float(n) + abs(n),
    lambda x, n: round(x, 2) + round(n, 1) + round(n, -1),
    lambda x, n, d: x // d + n % 3 - n // -2 + divmod(x, 2)[1],
    lambda n: (n + 1) ** 5 % 7 + 2 ** (2 - min(n, 5)) + (n & 1) + (n >> 1),
    lambda x, u: math.copysign(u, -max(0, x)) + math.atan2(x * 0, -1),
    lambda n, u: math.comb(min(n, 9), 2) * math.erf(u) + math.gamma(u) + math.fsum([u, n, 0.1]) + math.prod([u, n]),
    lambda n: int(math.log(10 ** min(n, 6), 10)),
    lambda n, u: RATES[n] * u + RATES.get(n + 1, 0) + RATES.get(n + 2, u),
    lambda n, u: STEPS[min(n, 2)] + (1, 2, 3)[u > 0.5] + {0: u, 1: -u}.get(n, 0) + GRID[min(n, 3), int(3 * u)],
    lambda n, d: (n in RATES) + (n in (1, 2)) + (d in {0.5, 7}) + (d not in STEPS),
    lambda u: BANDS[bisect.bisect(STEPS, u)],
    lambda u, n: "none" if not n else f"{min(n, 3)} of {BANDS[int(u * 2)]}",
    lambda u, kind: SETTINGS.curves[kind](min(u, SETTINGS.cap)),
    lambda u, kind: u if Side[kind.upper()] is Side.SPY else max(u, 0.5),
    lambda u: INSURER(u) + INSURER.pays(2 * u) + Insurer.scaled(u),
    lambda x, u: sum(value(x - step) * u for step in STEPS) + functools.partial(value, aversion=1)(u - 0.5),
    lambda n: factorial(min(n, 6)) + sum(0.9**t for t in range(min(n, 4))),
    lambda x, u: next(tier["rate"] for tier in TIERS if x <= tier["limit"]) + sorted([x, u, 0.5])[1],
    lambda n, d: isinstance(n, int) + 2 * isinstance(max(d, n), int | bool) + 4 * isinstance(n / 2, (float, str)),
    lambda x, u: np.max([x, u]) + np.mean([u, 1]) if u > 0.5 else np.clip(np.exp(-u), 0.7, 1) + np.maximum(u, 0),
    lambda u, n: np.interp(u, STEPS, [1, 2, 4]) * np.digitize(u, STEPS) if n else np.where(u > 0.5, n, u),
    lambda u: NORMAL.cdf(u) + statistics.NormalDist().cdf(u) if u > 0.8 else u,
    lambda u, n: stats.norm(n, u).sf(1) + stats.gamma.cdf(u, a=2) if u > 0.9 else u,
    lambda u: baid.ConstantRiskAversion(0.5)(max(u, 0.5)),
    lambda u, n: {"win": min(u, 0.8), "lose": 1 - min(u, 0.8)} if n else {"lose": 1},
    lambda u, n: {min(n, 3) + 1: u, 0: 1 - u},
    lambda u, n: baid.Dirichlet({0: 1, 1: max(u, 0.5)}) if n > 1 else RATES,
    lambda u, n: stats.binom(n, p=exp(-u)) if 3 < n < 9 else stats.gamma(2, scale=u) if u > 0.9 else 0,
    lambda hours, u: sum(site.value * min(hours[site.name], 2) for site in SITES) + max(hours.values()),
    lambda hours, u: math.sqrt(hours.total({"day": u, "night": 2})) if u > 0.5 else hours.total({"day": 1}),
    tiers,
    halvings,
    caught,
    matched,
    imports,
    filled,
    tallied,
    checks,
]


@pytest.mark.parametrize("rule", STYLES, ids=lambda rule: f"line {rule.__code__.co_firstlineno}")
def test_plain_python_runs_on_batches_and_gives_what_plain_calls_do(rule):
    assert max(compare(rule), compare(rule, parted=True)) < 0.6  # for the paths, the odd values and the errors


@pytest.mark.parametrize(
    "rule",
    [
        lambda u, rng: rng.lognormal(u, 0.5) if rng.random() < u else 0,
        lambda u, rng: sum(rng.exponential(scale=u) for _ in range(rng.poisson(1.5))),
        lambda u, rng: max(rng.normal(0, u - 0.5), rng.integers(3)) if u > 0.5 else rng.choice(STEPS),
        lambda u, rng: rng.choice(["win", "draw", "lose"], p=[u / 2, u / 2, 1 - u]),
    ],
)
def test_a_simulator_that_branches_draws_the_numbers_of_plain_calls(rule):
    assert compare(rule, ["u", "rng"]) < 0.25


LOG, MEMORY = [], {}


def logs(u):
    LOG.append(u)
    return max(u, 0.5)


def remembers(n):
    if n not in MEMORY:
        MEMORY[n] = max(n, 1)
    return MEMORY[n]


def catches_all(u):
    try:
        return len(",".join(BANDS[:1])) + math.exp(u) + u.numerator
    except Exception:
        return u


def catches_anything(u):
    try:
        return len(str(np.exp(u)))
    except KeyError:
        return 0
    except:  # noqa: E722
        return -1


def is_true(flag, u):
    return u if flag is True else -u


def counts(u):
    global CALLS
    CALLS = 1
    return max(u, 0.5)


@pytest.mark.parametrize(
    "rule",
    [
        logs,
        remembers,
        catches_all,
        catches_anything,
        is_true,
        counts,
        lambda u: type(u) is float,
        lambda u: len(str(u)),
        lambda u: (np.exp(u) > 1.5) + (u > 0.2),
        lambda u: np.float32(0.1) * u,
        lambda u, n: (u - 0.9) ** 0.5 != 0 and 10**30 + n - 10**30,
    ],
)
def test_what_a_batch_cannot_do_is_left_to_plain_calls(rule):
    compare(rule)
    assert {type(value) for value in (*LOG, *MEMORY, *MEMORY.values())} <= {int, float}
    assert math.exp is exp


def expression(pick, depth):
    """Python source for a random number, or for an error."""
    if not depth:
        return pick(["x", "u", "n", "d", "flag"] * 3 + ["0", "1", "2", "-3", "0.5", "-1.5", "True", "10**18", "1e300"])
    forms = [
        *(f"(# {sign} #)" for sign in ("+", "-", "*", "/", "//", "%", "<", ">=", "==", "and", "or", "+", "*")),
        *(f"{name}(#, #)" for name in ("min", "max", "min", "max", "math.copysign", "math.pow", "np.maximum")),
        *(f"{name}(#)" for name in ("-", "abs", "round", "int", "float", "bool", "exp", "math.floor", "value")),
        *(f"math.{name}(#)" for name in ("log", "sqrt", "isnan", "atan")),
        *("(# if # else #)", "(# if # > # else #)", "(# < # <= #)", "(not #)", "(# in (0, 1.0))", "round(#, 1)"),
        *("(#) ** 2", "(#) ** -1", "(#) ** 0.5", "(#) ** d", "RATES.get(#, 7)", "STEPS[#]", "sum([#, #, #])"),
        *("isinstance(#, int)", "np.abs(#)", "(# & #)"),
    ]
    first, *rest = pick(forms).split("#")
    return first + "".join(expression(pick, pick([depth - 1] * 3 + [0])) + text for text in rest)


SOURCE = """def rule(x, u, n, d, flag):
    y = {}
    if {}:
        return {}
    for k in 1, 2.5:
        if {}:
            continue
        if {} < k:
            z = {}
            y += z
        elif {}:
            y, n = {}, n + 1
    return {}
"""


def random_rule(seed):
    pick = random.Random(seed).choice
    parts = [expression(pick, pick([1, 2, 2, 3])) for _ in range(3)]
    parts += [expression(pick, pick([0, 1])) for _ in range(5)]
    result = pick(["y", "y", "{0: y, 1: u}", "{isinstance(y, float): math.copysign(1, y)}"])
    source = SOURCE.format(*parts, result)
    file = f"<rule {seed}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file
    exec(compile(source, file, "exec"), space := dict(globals()))
    return source, space["rule"]


def test_random_rules_give_what_plain_calls_do():
    batched = 0
    for seed in range(80):
        source, rule = random_rule(seed)
        try:
            batched += compare(rule, parted=seed % 2 == 0) is not None
        except AssertionError as error:
            pytest.fail(f"seed {seed}: {error}\n{source}")
    assert batched > 50


def spoils(*shares):
    total = 0
    for share in shares:
        if share < 0.3:
            continue
        if share > 0.6:
            rest = share - 0.6
            total += math.sqrt(rest)
    return total


def called(rule, count, size):
    """The values of a rule of `count` uniform numbers in `size` cells, and the same by plain calls."""
    data = np.random.default_rng(0).random((count, size))
    columns = [Column(str(i), NUMBER, Array(["row"], values)) for i, values in enumerate(data)]
    ((_, law),) = Caller(rule, "The rule", None, lambda *_: False, reach(rule, (), ()))(columns).pieces
    assert isinstance(law, Point)
    assert law.value == pytest.approx(list(map(rule, *data.tolist())), rel=1e-12)


@pytest.mark.parametrize(
    ("rule", "most"),
    [
        (lambda *shares: len([u for u in shares if u > 0.5]), 2 * 4096 / 32),
        (lambda *shares: sum(u for u in shares if u > 0.5), 3),
        (spoils, 3),
        (lambda *shares: sum(value(u - 0.5) for u in shares), 1),
    ],
)
def test_many_branches_take_a_bounded_number_of_runs(rule, most):
    with counted_runs() as runs:
        called(rule, 16, 4096)
    assert 1 <= runs.call_count <= most


@functools.cache
def paths(steps):
    return 1 if steps < 2 else paths(steps - 1) + paths(steps - 2)


def test_a_recursion_keeps_its_cache():
    """Without it there would be billions of calls."""
    called(lambda share: paths(int(60 * share)), 1, 4096)


@pytest.mark.parametrize(
    ("utility", "message"),
    [
        (lambda a, b: a // (b - 17) if a == 23 else 0, "when a=23, b=17. ZeroDivisionError"),
        (lambda a, b: a % (a * b - 391), "when a=17, b=23. ZeroDivisionError"),
        (lambda a, b: min(math.log(abs(a - 5) + abs(b - 7)), 0), "when a=5, b=7. ValueError"),
    ],
)
def test_an_error_in_one_cell_is_reported_with_its_values(utility, message):
    game, D, _ = new()
    D.decision("a", range(40))
    game.chance("b", stats.randint(0, 40))
    D.utility(utility)
    with pytest.raises(baid.ModelError, match=message):
        game.solve()


def test_errors_for_options_that_are_not_allowed_are_excused():
    game, D, _ = new()
    game.chance("stock", stats.randint(0, 40))
    D.decision("use", range(40), observes=["stock"], allowed=lambda use, stock: use <= stock + 20)
    D.utility(lambda use, stock: use + 3 * math.sqrt(stock + 20 - use))
    best = [max(use + 3 * math.sqrt(stock + 20 - use) for use in range(min(40, stock + 21))) for stock in range(40)]
    assert game.solve().expected_utility.value == pytest.approx(np.mean(best))


def test_a_chance_rule_may_give_another_kind_of_result_in_each_branch():
    game, D, _ = new()
    game.chance("u", stats.uniform())
    game.chance("x", lambda u: stats.expon(scale=u) if u > 0.5 else {1: u, 0: 1 - u} if u > 0.25 else 2)
    D.utility(lambda x: x)
    solution = game.solve(rng=0)
    assert_near(*solution.expected_utility, (1 - 0.25**2) / 2 + 0.5)
    assert solution.notes == []


def test_a_solution_keeps_the_tables_that_a_batch_reads():
    game, D, _ = new()
    caps = {"loss": 0.5}
    game.chance("u", stats.uniform())
    game.derived("loss", lambda u: min(u, caps["loss"]))
    D.utility(lambda loss: -loss)
    solution = game.solve(rng=0)
    caps["loss"] = 0.1
    assert solution.sample(500)["loss"].max() == 0.5
