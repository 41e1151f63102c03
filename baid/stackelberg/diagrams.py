"""The bridge to general diagrams, built on their public calls alone."""

from collections.abc import Callable, Hashable, Sequence
from typing import TYPE_CHECKING

import scipy

import baid
from baid.model.errors import ModelError
from baid.stackelberg.game import Floats

if TYPE_CHECKING:
    from baid.stackelberg.attacker import Types


def patrol_diagram(
    names: Sequence[str], attacker_values: Floats, defender_values: Floats, resources: float, w: float | None
) -> baid.Diagram:
    """With no w he is rational. Otherwise a Gumbel taste for each site makes his best choice a logit."""
    value, loss = dict(zip(names, attacker_values.tolist())), dict(zip(names, defender_values.tolist()))
    game = baid.Diagram("Patrol allocation")
    game.defender.decision("cover", baid.Budget(list(names), total=resources, most=1))
    game.attacker.decision("site", list(names), observes=["cover"])
    game.chance("success", lambda cover, site: scipy.stats.bernoulli(1 - cover[site]))
    game.defender.utility(lambda site, success: loss[site] * success)
    if w is None:
        game.attacker.utility(lambda site, success: value[site] * success)
    else:
        _add_taste(game, "taste", "site")
        game.attacker.utility(lambda cover, site, taste: value[site] + w * cover[site] + taste)
    return game


def add_types(
    game: baid.Diagram,
    decision: str,
    targets: Sequence[Hashable] | None,
    draw: Callable[[list[str]], "Types"],
    prefix: str,
) -> None:
    """One finite quantity says which of the drawn attackers he is, so his values and his w vary together."""
    if targets is None:
        targets = getattr(game.nodes.get(decision), "options", None)
        if not isinstance(targets, Sequence):
            raise ModelError(
                f"The diagram has no decision {decision!r} among listed options. Add it first, or give targets=."
            )
    types = draw(list(map(str, targets)))
    count = len(types.w)
    if types.values.shape != (count, len(targets)):
        raise ModelError(f"features must have one row for each of the {len(targets)} targets of {decision!r}.")
    appeal = dict(zip(targets, types.values.T))
    which = f"{prefix}type"
    game.attacker.uncertain(which, dict.fromkeys(range(count), 1 / count))
    game.attacker.uncertain(f"{prefix}w", baid.Rule(lambda drawn: types.w[drawn], [which]))
    game.attacker.uncertain(
        f"{prefix}appeal", baid.Rule(lambda drawn, target: appeal[target][drawn], [which, decision])
    )
    _add_taste(game, f"{prefix}taste", decision)


def _add_taste(game: baid.Diagram, name: str, decision: str) -> None:
    gumbel = scipy.stats.gumbel_r()
    game.attacker.uncertain(name, baid.Rule(lambda _: gumbel, [decision]))
