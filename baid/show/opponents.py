"""Tables that set one model of the attacker beside another."""

from typing import Any

from baid.analysis.level_sweep import LevelSweep, Rung
from baid.analysis.scoring import Score
from baid.model.nodes import DEFENDER
from baid.queries import answers
from baid.queries.answers import Estimate
from baid.show.solved import policy_lines
from baid.show.tables import Tabular
from baid.show.words import number
from baid.solving.result import Outcome

_MOVES = 6


class Levels(Tabular, dict[int, Rung]):
    """`{level: Rung}`: her best response to an attacker of each level, from `Diagram.levels`.

    Attributes
    ----------
    decision : str
        The decision of hers that is followed.
    start, period : int or None
        From level `start` on, her whole policy repeats with this period. Both are None if no repeat was seen.

    Examples
    --------
    >>> from baid.examples.marshals import game
    >>> levels = game.levels(6)
    >>> levels.start, levels.period
    (1, 4)
    """

    def __init__(self, sweep: LevelSweep) -> None:
        dict.__init__(self, sweep)
        self.decision, self.start, self.period = sweep.decision, sweep.start, sweep.period

    def _records(self) -> list[list[tuple[str, Any]]]:
        return [
            [("his level", level), (self.decision, rung.option), ("expected utility", rung.expected_utility)]
            for level, rung in self.items()
        ]

    @property
    def _rest(self) -> str:
        if self.period is None:
            return f"Her policy has neither settled nor come round again by level {len(self)}."
        if self.period == 1:
            return f"Her policy settles at level {self.start}."
        return f"From level {self.start} on, her policy goes round in a cycle of {self.period} levels."


class CommonKnowledge(Tabular):
    """The advice beside that of complete information, from `Solution.against_complete_information`.

    Attributes
    ----------
    complete : Solution
        The solution under complete information.
    score : Score
        What its policy is worth against the attackers that she really expects.
    cost : Estimate
        How far that falls short of the advice.

    Examples
    --------
    >>> from baid.examples.marshals import game
    >>> both = game.solve().against_complete_information()
    >>> f"She would expect {both.complete.expected_utility:.1f}, and get {both.score:.1f}."
    'She would expect -3.5, and get -3.1.'
    """

    def __init__(self, outcomes: tuple[Outcome, Outcome], complete: Any, score: Score) -> None:
        self._outcomes, self.complete, self.score = outcomes, complete, score
        self.cost = Estimate(0.0 - score.difference.value, score.difference.stderr)

    def _records(self) -> list[list[tuple[str, Any]]]:
        uncertain, certain = map(answers.expected_utility, self._outcomes)
        rows: list[tuple[Any, ...]] = [
            (name, *("; ".join(policy_lines(outcome, name)).replace("→ ", "") for outcome in self._outcomes))
            for name in self._outcomes[0].game.structure.moves(DEFENDER)[:_MOVES]
        ]
        rows += [
            ("what she expects", number(uncertain), number(certain)),
            ("what it is worth", number(uncertain), number(self.score)),
        ]
        return [list(zip(("", "risk analysis", "complete information"), row)) for row in rows]

    @property
    def _rest(self) -> str:
        return f"To assume common knowledge would cost her {number(self.cost)}."
