"""His side as users hold it: tables that can plot themselves."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager
from typing import Any

import numpy as np

from baid.analysis.again import Study
from baid.analysis.attacker import Prospects
from baid.analysis.beliefs import Guess, beliefs
from baid.model.nodes import ATTACKER
from baid.show import charts
from baid.show.charts import BLUE, COLOURS
from baid.show.extras import require
from baid.show.tables import Tabular, cell
from baid.show.words import percent, situation, spread
from baid.solving.answers import Estimate

_MOST_QUANTITIES, _MOST_POINTS, _MOST_OPTIONS = 6, 2000, 4


class Options(Tabular, Prospects):
    __doc__ = Prospects.__doc__

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [
            [
                (self.decision, option),
                ("his expected utility", self[option]),
                *((f"{q:.0%} of types below", self.quantile(values, q)) for q in (0.05, 0.95)),
                ("share who choose it", self.shares[option]),
                ("penalty to turn 90%", self.penalty(option)),
            ]
            for option, values in self.utilities.items()
        ]

    @property
    def _rest(self) -> str:
        lines = [f"When {situation(self.given)}."] * bool(self.given)
        for option in (option for option, share in self.shares.items() if share.value and self.quantities):
            typical = dict(list(self.typical(option).items())[:_MOST_QUANTITIES])
            lines.append(f"Typical of those who choose {cell(option)}: {situation(typical)}.")
        return "\n".join(lines)

    def to_frame(self) -> Any:
        """A row for each type: its weight, its uncertain quantities, its choice and its utility of each option."""
        columns = [("weight", self.weights), *self.quantities.items(), (self.decision, self.choices)]
        columns += [(f"utility of {cell(option)}", values) for option, values in self.utilities.items()]
        pandas = require("pandas", "tables")
        return pandas.concat([pandas.Series(values, name=name) for name, values in columns], axis=1)

    def plot(self, ax: Any = None, x: str | None = None, y: str | None = None) -> Any:
        """The spread of his expected utilities. With `x` and `y`, two uncertain quantities, which types choose what."""
        title = f"His options at {self.decision}" + f" when {situation(self.given)}" * bool(self.given)
        if x or y:
            return self._scatter(ax, title, x or str(y), y if x else None)
        shown = sorted(self.utilities, key=lambda option: -self.shares[option].value)[: charts.MOST_BARS]
        shown = [option for option in self.utilities if option in shown]
        ax = charts.axes(ax, title, "his expected utility: median, half and nine tenths of types", rows=len(shown))
        levels = (0.05, 0.25, 0.5, 0.75, 0.95)
        ranges = np.transpose([[self.quantile(self.utilities[option], q) for q in levels] for option in shown])
        ax.hlines(range(len(shown)), ranges[0], ranges[4], color=BLUE, lw=1.2)
        ax.hlines(range(len(shown)), ranges[1], ranges[3], color=BLUE, lw=7)
        ax.plot(ranges[2], range(len(shown)), "o", color="white", mec=BLUE)
        charts.rows(ax, [f"{charts.short(cell(o), 20)} ({self.shares[o].value:.0%})" for o in shown])
        return ax

    def _scatter(self, ax: Any, title: str, x: str, y: str | None) -> Any:
        for name in (x, y or x):
            if name not in self.quantities or self.quantities[name].dtype.kind not in "biuf":
                raise ValueError(f"{name!r} is not a number that each type has. Those are {list(self.quantities)}.")
        ax = charts.axes(ax, title, x, y or self.decision)
        options = sorted((o for o in self.shares if self.shares[o].value), key=lambda o: -self.shares[o].value)
        handles = []
        for row, (option, colour) in enumerate(zip(options, COLOURS)):
            picks = np.flatnonzero(self.choosing(option)[:_MOST_POINTS])
            heights = self.quantities[y][picks] if y else np.full(len(picks), row)
            handles.append(ax.plot(self.quantities[x][picks], heights, ".", color=colour, alpha=0.7)[0])
        if y:
            charts.legend(ax, handles, map(cell, options), self.decision)
        else:
            charts.rows(ax, list(map(cell, options[: len(handles)])))
        return ax


class Beliefs(Tabular, list[Guess]):
    """What he expects of one of her decisions beside what she does, in her likeliest situations."""

    def __init__(self, decision: str, rows: Sequence[Guess]) -> None:
        super().__init__(rows)
        self.decision = decision

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [
            [("situation", _when(row)), ("she chooses", row.option), ("he expects", _belief(row.belief))]
            for row in self
        ]

    @property
    def _rest(self) -> str:
        return "" if self else f"He never has to guess at {self.decision}: he sees it, or it cannot change his choice."

    def plot(self, ax: Any = None) -> Any:
        """His probabilities in each situation, under which stands what she does."""
        if not self or not isinstance(next(iter(self[0].belief.values())), Estimate):
            raise ValueError(self._rest or f"{self.decision!r} has no list of options to plot. Print the beliefs.")
        ax = charts.axes(ax, f"What he expects at {self.decision}", "what she does", "his probability")
        shares = {option: [row.belief[option].value for row in self] for option in self[0].belief}
        columns = [cell(row.option) + f" if {situation(row.situation)}" * bool(row.situation) for row in self]
        charts.stacks(ax, columns, shares, list(map(cell, shares)), self.decision)
        labels = ["\n".join(map(charts.short, [cell(r.option), *situation(r.situation).split(", ")][:5])) for r in self]
        ax.set_xticks(range(len(self)), labels, parse_math=False, rotation=0, ha="center", size="small")
        return ax


class AttackerView:
    """`solution.attacker`."""

    def __init__(self, study: Study, working: Callable[[], AbstractContextManager[None]]) -> None:
        self._study, self._working = study, working

    def options(self, decision: str, points: Iterable[Any] | None = None, /, **given: Any) -> Options:
        """His expected utility of each option or point, type by type, and who chooses what."""
        with self._working():
            return Options(self._study, decision, points, given)

    def beliefs(self, decision: str, attacker: str = ATTACKER) -> Beliefs:
        """What an attacker expects at a decision of hers, beside what she does."""
        with self._working():
            return Beliefs(decision, beliefs(self._study, decision, attacker))


def _when(row: Guess) -> str:
    known = row.situation and not math.isnan(row.probability)
    return (situation(row.situation) or "always") + (f" ({percent(row.probability)})" if known else "")


def _belief(belief: dict[Any, Any]) -> str:
    if not isinstance(next(iter(belief.values())), Estimate):
        return spread(belief.values())
    likely = sorted((option for option in belief if belief[option].value), key=lambda option: -belief[option].value)
    shown = ", ".join(f"{cell(option)} ({percent(*belief[option])})" for option in likely[:_MOST_OPTIONS])
    return shown + ", ..." * bool(likely[_MOST_OPTIONS:])
