"""Scenarios, sweeps and tornadoes as users hold them: tables that can plot themselves."""

from collections.abc import Sequence
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np

from baid.analysis.sweeping import Switch
from baid.analysis.varying import Bar, Scenario
from baid.show import charts
from baid.show.charts import BLUE, COLOURS, GREY, ORANGE, SPREAD
from baid.show.tables import Tabular, cell

_UTILITY = "her expected utility"


def _record(scenario: Scenario, column: str, decision: str | None) -> list[tuple[str, Any]]:
    numbers = [("expected utility", scenario.expected_utility), ("difference", scenario.difference)]
    return [(column, scenario.name), *numbers, *([(decision, scenario.choice)] if decision else [])]


class Scenarios(Tabular, dict[Any, Scenario]):
    """`{name: Scenario}` that prints as a table, from `Solution.compare`.

    Attributes
    ----------
    base : Scenario
        The solution itself.
    decision : str or None
        The decision of hers that is followed.

    Examples
    --------
    >>> from baid.examples.marshals import game
    >>> scenarios = game.solve().compare({"harsh courts": game.replace(penalty=100.0)})
    >>> scenarios.base.choice, scenarios["harsh courts"].choice
    ('long haul', 'domestic')
    """

    def __init__(self, base: Scenario, scenarios: Sequence[Scenario], decision: str | None) -> None:
        super().__init__((scenario.name, scenario) for scenario in scenarios)
        self.base, self.decision = base, decision

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [_record(scenario, "scenario", self.decision) for scenario in (self.base, *self.values())]

    def plot(self, ax: Any = None) -> Any:
        """Plot each scenario's difference from the solution as a bar. It needs Matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> from baid.examples.marshals import game
        >>> ax = game.solve().compare({"harsh courts": game.replace(penalty=100.0)}).plot()
        """
        differences = [(cell(name), scenario.difference) for name, scenario in self.items()]
        return charts.bars(ax, differences, "Scenarios", f"change in {_UTILITY}")


class Sweep(Tabular, list[Scenario]):
    """A list with a `Scenario` for each value of an input, whose `name` is that value. It comes from `Solution.sweep`.

    Attributes
    ----------
    input : str
        The name of the input.
    switches : list of Switch
        Where her choice changes. A continuous choice drifts, and has none.
    decision : str or None
        The decision of hers that is followed.

    Examples
    --------
    >>> from baid.examples.marshals import game
    >>> sweep = game.solve().sweep("penalty", [20, 21])
    >>> [point.choice for point in sweep], len(sweep.switches)
    (['long haul', 'domestic'], 1)
    """

    switches: list[Switch]

    def __init__(self, input: str, points: Sequence[Scenario], switches: list[Switch], decision: str | None) -> None:
        super().__init__(points)
        self.input, self.switches, self.decision = input, switches, decision

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [_record(point, self.input, self.decision) for point in self]

    @property
    def _rest(self) -> str:
        return "\n".join(
            f"{self.decision} switches from {cell(switch.before)} to {cell(switch.after)} "
            + (f"at {self.input} = {cell(switch.at)}." if switch.at else f"between {switch.low} and {switch.high}.")
            for switch in self.switches
        )

    def plot(self, ax: Any = None, choice: bool = False) -> Any:
        """Plot her expected utility against the input, coloured by her choice. It needs Matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.
        choice : bool, default False
            Whether to plot the choice itself instead.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> from baid.examples.marshals import game
        >>> ax = game.solve().sweep("penalty", [20, 21]).plot()
        """
        numbers = all(isinstance(point.name, Real) for point in self)
        x = np.array([point.name for point in self] if numbers else range(len(self)), float)
        ax = charts.axes(ax, f"Sweep of {self.input}", self.input, str(self.decision) if choice else _UTILITY)
        if not numbers:
            charts.name_ticks(ax.xaxis, (cell(point.name) for point in self))
        if choice:
            return self._choices(ax, x)
        y, errors = np.array([point.expected_utility for point in self]).T
        ax.fill_between(x, y - SPREAD * errors, y + SPREAD * errors, color=GREY, alpha=0.25, lw=0)
        labels = [cell(point.choice) for point in self]
        distinct = list(dict.fromkeys(labels))
        if self.decision is None or len(distinct) > len(COLOURS):
            ax.plot(x, y, ".-", color=BLUE)
            return ax
        ax.plot(x, y, color=GREY, lw=0.8)
        handles = {}
        for label, run in groupby(range(len(self)), labels.__getitem__):
            picks = list(run)
            handles[label] = ax.plot(x[picks], y[picks], "o-", ms=3.5, color=COLOURS[distinct.index(label)])[0]
        for switch in self.switches if numbers else ():
            ax.axvline(switch.at.value if switch.at else (switch.low + switch.high) / 2, color=GREY, ls=":")
        charts.legend(ax, list(handles.values()), handles, self.decision)
        return ax

    def _choices(self, ax: Any, x: np.ndarray) -> Any:
        choices = [point.choice for point in self]
        if all(isinstance(chosen, Real) for chosen in choices):
            ax.plot(x, choices, ".-", color=BLUE)
        elif all(isinstance(chosen, dict) and chosen and isinstance(next(iter(chosen)), str) for chosen in choices):
            lines = [ax.plot(x, [chosen.get(item, 0) for chosen in choices], ".-")[0] for item in choices[0]]
            charts.legend(ax, lines, choices[0])
        else:
            labels = list(dict.fromkeys(map(cell, choices)))
            ax.plot(x, [labels.index(cell(chosen)) for chosen in choices], "o", color=BLUE)
            charts.name_ticks(ax.yaxis, labels)
        return ax


class Tornado(Tabular, dict[str, Bar]):
    """`{input: Bar}` with the widest `swing` first, from `Solution.tornado`.

    Attributes
    ----------
    base : Scenario
        The solution itself.
    decision : str or None
        The decision of hers that is followed.

    Examples
    --------
    >>> from baid.examples.marshals import game
    >>> round(game.solve().tornado()["penalty"].swing, 1)
    3.0
    """

    def __init__(self, base: Scenario, bars: Sequence[Bar], decision: str | None) -> None:
        super().__init__((bar.name, bar) for bar in bars)
        self.base, self.decision = base, decision

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [
            [("input", name), *_record(scenario, "value", self.decision)]
            for name, bar in self.items()
            for scenario in bar.scenarios
        ]

    def turns(self, scenario: Scenario) -> bool:
        """Tell whether her choice in a scenario differs from the advice, in the digits that are shown.

        Parameters
        ----------
        scenario : Scenario
            One of a bar's scenarios.

        Returns
        -------
        bool
            Whether it differs.

        Examples
        --------
        >>> from baid.examples.marshals import game
        >>> tornado = game.solve().tornado()
        >>> [tornado.turns(scenario) for scenario in tornado["penalty"].scenarios]
        [False, True]
        """
        return cell(scenario.choice) != cell(self.base.choice)

    def plot(self, ax: Any = None) -> Any:
        """Plot a bar from the solution to each value of each input, marked if her choice changes. It needs Matplotlib.

        Parameters
        ----------
        ax : matplotlib.axes.Axes, optional
            Where to draw. By default, a new figure.

        Returns
        -------
        matplotlib.axes.Axes
            The axes that were drawn on.

        Examples
        --------
        >>> from baid.examples.marshals import game
        >>> ax = game.solve().tornado().plot()
        """
        bars, centre = list(self.values())[: charts.MOST_BARS], self.base.expected_utility.value
        ax = charts.axes(ax, "What her expected utility hangs on", _UTILITY, rows=len(bars) + 1)
        handles = {}
        for row, bar in enumerate(bars):
            for end in sorted(bar.scenarios, key=lambda end: -abs(end.difference.value)):
                label = "choice changes" if self.turns(end) else "same choice"
                style = {"color": ORANGE if self.turns(end) else BLUE, "edgecolor": "white"}
                error = SPREAD * end.difference.stderr or None
                handles[label] = ax.barh(row, end.difference.value, 0.6, left=centre, xerr=error, **style)
            ends = sorted(bar.scenarios, key=lambda end: end.difference.value)
            for end, side, limit in ((ends[0], -1, min), (ends[-1], 1, max))[: len(ends)]:
                reach = centre + limit(0, end.difference.value + side * SPREAD * end.difference.stderr)
                place = {"ha": "left" if side > 0 else "right", "va": "center", "textcoords": "offset points"}
                text = charts.short(cell(end.name), 14)
                ax.annotate(text, (reach, row), (4 * side, 0), size="small", parse_math=False, **place)
        ax.axvline(centre, color="black", lw=0.8)
        ax.use_sticky_edges = False
        ax.margins(x=0.25)
        charts.rows(ax, [bar.name for bar in bars])
        charts.legend(ax, list(handles.values()), handles)
        return ax
