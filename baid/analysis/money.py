"""Utility functions of money, and the way back from an expected utility to a sure amount."""

import functools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from baid.model.errors import ModelError
from baid.model.nodes import DEFENDER
from baid.model.rules import Rule, as_rule
from baid.model.structure import Structure
from baid.solving.answers import Estimate


@dataclass(frozen=True)
class ConstantRiskAversion:
    """The utility (1 - exp(-aversion * money)) / aversion. A negative `aversion` seeks risk, and 0 is neutral.

    >>> u = ConstantRiskAversion(0.1)
    >>> f"{u.certainty_equivalent((u(0) + u(10)) / 2):.3f}"
    '3.799'
    """

    aversion: Any

    def __post_init__(self) -> None:
        if np.asarray(self.aversion).dtype.kind not in "iuf" or not np.isfinite(self.aversion).all():
            raise ModelError(f"The aversion to risk must be a finite number, not {self.aversion!r}.")

    def __call__(self, money: Any) -> Any:
        neutral = np.equal(self.aversion, 0)
        return np.where(neutral, money, -np.expm1(-self.aversion * money) / (self.aversion + neutral))[()]

    def of(self, money: str | Callable[..., Any] | Rule) -> Any:
        """A utility rule: this function of a node, or of a rule that gives money. A solution then speaks in money."""
        if isinstance(money, str):
            money = Rule(lambda amount: amount, [money])
        if isinstance(money, Rule) and money.is_function:
            return as_rule(Rule(_OfMoney(self, money.function), money.parents), None, "A rule of money")
        if not callable(money):
            raise ModelError(f"of() takes the name of a node or a function that gives money, not {money!r}.")
        return _OfMoney(self, money)

    def certainty_equivalent(self, utility: Estimate | float) -> Estimate:
        """The sure amount that is worth as much as an expected utility."""
        value, stderr = utility if isinstance(utility, tuple) else (float(utility), 0.0)
        slope = self.slope(value)
        return Estimate(-math.log1p(-self.aversion * value) / self.aversion if self.aversion else value, stderr / slope)

    def slope(self, utility: float) -> float:
        """Utility for each unit of money, at this level of utility."""
        if self.aversion * utility >= 1:
            raise ModelError(
                f"No amount of money has the utility {utility:.6g} under {self}. Pass the function that the "
                "diagram uses; if it is this one, state the money in larger units."
            )
        return 1 - self.aversion * utility


class RiskNeutral(ConstantRiskAversion):
    """The utility of money is the amount itself."""

    def __init__(self) -> None:
        super().__init__(0.0)

    def __repr__(self) -> str:
        return "RiskNeutral()"


class _OfMoney:
    """It has the signature of `money`, so its arguments still name its parents."""

    def __init__(self, utility: ConstantRiskAversion, money: Callable[..., Any]) -> None:
        functools.update_wrapper(self, money, updated=())
        self.utility, self.money = utility, money

    def __call__(self, /, *values: Any, **named: Any) -> Any:
        return self.utility(self.money(*values, **named))


def stated(structure: Structure) -> ConstantRiskAversion | None:
    """Her utility of money, if her utility nodes say what it is. Only neutral ones add up to a utility of their sum."""
    functions = [node.rule.function for node in structure.utilities(DEFENDER)]
    if not functions or not all(isinstance(function, _OfMoney) for function in functions):
        return None
    return functions[0].utility if len(functions) == 1 or not any(f.utility.aversion for f in functions) else None


def required(known: ConstantRiskAversion | None, utility: ConstantRiskAversion | None) -> ConstantRiskAversion:
    if utility is not None and not isinstance(utility, ConstantRiskAversion):
        raise TypeError(f"utility must be baid.RiskNeutral() or baid.ConstantRiskAversion(...), not {utility!r}.")
    if found := utility or known:
        return found
    raise ModelError(
        "The diagram does not say how her utility follows from money. Pass the function, such as baid.RiskNeutral(), "
        "or state her one utility as D.utility(baid.ConstantRiskAversion(0.02).of(money))."
    )
