"""Results that print as a table, show as one in a notebook, and turn into a DataFrame."""

import html
from collections.abc import Iterator
from typing import Any

from baid.analysis.varying import Choices
from baid.queries.answers import Estimate
from baid.show.extras import require
from baid.show.words import number, option, situation


def cell(value: Any) -> str:
    if isinstance(value, Choices):
        situations: dict[Any, list[str]] = {}
        for seen, chosen in value.items():
            situations.setdefault(chosen, []).append(situation(dict(seen)))
        parts = [f"{option(o)} if {' or '.join(s[:3])}{' or ...' * bool(s[3:])}" for o, s in situations.items()]
        return "; ".join(parts[:4]) + "; ..." * bool(parts[4:]) or "depends on what she observes"
    return number(value) if isinstance(value, Estimate) else option(value)


class Tabular:
    """A subclass gives `_records`, as (column, value) pairs for each row. `_rest` is said beneath the table."""

    @property
    def _rest(self) -> str:
        return ""

    def _records(self) -> list[list[tuple[str, Any]]]:
        raise NotImplementedError

    def _cells(self) -> Iterator[list[str]]:
        records = self._records()
        yield [column for column, _ in records[0]] if records else []
        yield from ([cell(value) for _, value in record] for record in records)

    def to_frame(self) -> Any:
        """Give the table as a DataFrame. It needs pandas.

        Returns
        -------
        pandas.DataFrame
            The rows that are printed. A number with a standard error takes two columns.

        Examples
        --------
        >>> from baid.examples.wildcatter import game
        >>> list(game.solve().breakdown().to_frame().columns)
        ['utility node', 'expected utility', 'expected utility stderr']
        """
        rows = []
        for record in self._records():
            row: list[tuple[str, Any]] = []
            for column, value in record:
                pair = [(column, value[0]), (f"{column} stderr", value[1])] if isinstance(value, Estimate) else None
                row += pair or [(column, value)]
            rows.append(row)
        columns = [column for column, _ in rows[0]] if rows else []
        return require("pandas", "tables").DataFrame([[value for _, value in row] for row in rows], columns=columns)

    def __repr__(self) -> str:
        cells = list(self._cells())
        widths = [max(map(len, column)) for column in zip(*cells)]
        return "\n".join([*("  ".join(map(str.ljust, row, widths)).rstrip() for row in cells), self._rest]).strip("\n")

    def _repr_pretty_(self, printer: Any, _: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        head, *body = self._cells()
        rows = [
            f"<tr>{''.join(f'<{tag}>{html.escape(text)}</{tag}>' for text in row)}</tr>"
            for tag, row in (("th", head), *(("td", row) for row in body))
        ]
        return f"<table>{''.join(rows)}</table>" + "<br>".join(map(html.escape, self._rest.split("\n")))
