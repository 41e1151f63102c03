"""Forecasts, risk profiles and chains as users hold them: each can plot itself."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from baid.analysis.risk import Distribution
from baid.analysis.traces import Steps
from baid.model.errors import ModelError
from baid.model.options import Interval
from baid.show import charts
from baid.show.charts import BLUE, COLOURS, GREY, ORANGE
from baid.show.tables import Tabular, cell
from baid.show.words import situation
from baid.solving import answers, diagnostics
from baid.solving.answers import Estimate
from baid.solving.outcome import Outcome
from baid.solving.queries import Forced, Query

_GRID, _MOST_COLUMNS = 11, 256


class Forecast(answers.Forecast):
    """`{state: probability}`, with `stderr` of the same shape."""

    _title = ""

    @classmethod
    def of(cls, found: answers.Forecast, node: str, given: Mapping[str, Any]) -> "Forecast":
        forecast = cls(found)
        forecast.stderr, forecast._title = found.stderr, node + f" when {situation(given)}" * bool(given)
        return forecast

    def plot(self, ax: Any = None) -> Any:
        chances = [(cell(state), Estimate(p, self.stderr[state])) for state, p in self.items()]
        return charts.bars(ax, chances, self._title, "probability")


def plot_forecast(
    outcome: Outcome, node: str, across: str, points: Iterable[Any] | None, ax: Any, given: Mapping[str, Any]
) -> Any:
    """A stack of probabilities for each value of `across`; or for a number, its median and usual range."""
    Query(outcome, given, (across,))
    domain = outcome.game.domains[across]
    if points is None and isinstance(domain.options, Interval):
        points = np.linspace(domain.options.low, domain.options.high, _GRID).tolist()
    elif points is None and 0 < len(domain.states or ()) <= _MOST_COLUMNS:
        free = across in outcome.policies and {across: Forced(across, outcome.game.allowed.get(across))}
        chances = Query(outcome, given, (across,)).chances((across,), free or None).value  # type: ignore[arg-type]
        points = [state for state, p in zip(domain.states or (), chances.data) if p > 0]
    if not (values := [] if points is None else list(points)):
        raise ModelError(f"{across!r} has no short list of values. Give the points to plot.")
    title, columns = f"Forecast of {node}" + f" when {situation(given)}" * bool(given), list(map(cell, values))
    if node in outcome.game.domains and outcome.game.domains[node].states is not None:
        forecasts = [answers.forecast(outcome, node, {**given, across: value}) for value in values]
        shares = {state: [forecast[state] for forecast in forecasts] for state in forecasts[0]}
        return charts.stacks(
            charts.axes(ax, title, across, "probability"), columns, shares, list(map(cell, shares)), node
        )
    profiles = [Distribution(outcome, node, {**given, across: value}, tails=False) for value in values]
    low, middle, high = np.transpose([[profile.inverse(q) for q in (0.05, 0.5, 0.95)] for profile in profiles])
    ax = charts.axes(ax, f"{title}: median, and nine times in ten", across, node)
    ax.errorbar(range(len(values)), middle, [middle - low, high - middle], fmt="o", color=BLUE, capsize=3)
    charts.name_ticks(ax.xaxis, columns)
    return ax


class Amounts(Tabular, dict[str, Estimate]):
    """`{name: Estimate}`."""

    def __init__(self, values: Mapping[str, Estimate], title: str, name: str, unit: str) -> None:
        super().__init__(values)
        self._title, self._name, self._unit = title, name, unit

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [[(self._name, name), (self._unit, value)] for name, value in self.items()]

    def plot(self, ax: Any = None) -> Any:
        return charts.bars(ax, list(self.items()), self._title, self._unit)


class RiskProfile(Tabular, Distribution):
    """The `mean`, `quantile`, `exceedance` and `cvar` of a number, each as an Estimate; and its exceedance `curve`."""

    def _records(self) -> list[list[tuple[str, Any]]]:
        rows = [("mean", self.mean), *((f"{q:.0%} quantile", self.quantile(q)) for q in (0.05, 0.5, 0.95))]
        rows.append((f"mean of the {'highest' if self.tail == 'upper' else 'lowest'} 5%", self.cvar()))
        return [[("statistic", statistic), (self.name, value)] for statistic, value in rows]

    def plot(self, ax: Any = None) -> Any:
        """The exceedance curve, with the mean and the CVaR at 95%."""
        ax = charts.axes(ax, f"Risk profile of {self.name}", self.name, "probability of more")
        values, above = self.curve
        ax.step(np.append(values[0], values), np.append(1, above), where="post", color=BLUE)
        marks = {"mean": (self.mean, GREY), "CVaR at 95%": (self.cvar(), ORANGE)}
        charts.legend(ax, [ax.axvline(at.value, color=colour, ls="--", lw=1) for at, colour in marks.values()], marks)
        ax.set_ylim(-0.01, 1.02)
        ends = [self.inverse(0.001), self.inverse(0.999), *(at.value for at, _ in marks.values())]
        if not self.exact and (span := np.ptp(ends)):  # the draws reach so far that they would leave the rest a sliver
            ax.set_xlim(min(ends) - span / 20, max(ends) + span / 20)
        return ax


class Chains(diagnostics.Chains):
    __doc__ = diagnostics.Chains.__doc__

    def plot(self, ax: Any = None) -> Any:
        """The share of visits to each option, with its standard error over the chains."""
        shares = self.visits.reshape(-1, len(self.options))
        errors = shares.std(0) / np.sqrt(len(shares))
        found = [(cell(o), Estimate(share, error)) for (o, share), error in zip(self.frequencies.items(), errors)]
        return charts.bars(ax, found, "Visits of the APS chains", "share of visits")


class Trace(Steps):
    __doc__ = Steps.__doc__

    def __repr__(self) -> str:
        steps, chains = self.held.shape[-2:]
        return f"<{chains} chains of {steps:,} steps at {self.decision}, acceptance {self.acceptance.mean():.2f}>"

    def plot(self, ax: Any = None) -> Any:
        """For a short list, each option's share of the visits so far. Otherwise each chain's option, or each amount."""
        title, steps = f"APS chains at {self.decision}", 1 + np.arange(self.held.shape[-2])
        if self.domain.space.listed:
            ax = charts.axes(ax, title, "step", "share of visits so far")
            counts = np.bincount(self.held.ravel())
            shown = sorted(np.argsort(-counts, kind="stable")[: min(len(COLOURS), np.count_nonzero(counts))])
            shares = [(self.held == i).mean(1).cumsum() / steps for i in shown]
            lines = [ax.plot(steps, share, color=colour)[0] for share, colour in zip(shares, COLOURS)]
            ax.set_ylim(0, min(1.02, 1.6 * shares[int(np.argmax(counts[shown]))][-1]))
            charts.legend(ax, lines, (cell(self.domain.decode(i)) for i in shown), self.decision)
        elif self.domain.items:
            ax = charts.axes(ax, title, "step", "mean over the chains")
            lines = [ax.plot(steps, held.mean(1), color=colour, lw=0.8)[0] for held, colour in zip(self.held, COLOURS)]
            charts.legend(ax, lines, self.domain.items, self.decision)
        else:
            ax = charts.axes(ax, title, "step", self.decision)
            ax.plot(steps, self.values if self.domain.numeric else self.held, ".", ms=2.5, alpha=0.7)
        return ax
