"""Learn an attacker from a history, by any of four methods."""

import warnings
from collections.abc import Callable

import numpy as np

from baid.model.errors import ModelError, listed, suggestion
from baid.stackelberg.attacker import Attacker, Model
from baid.stackelberg.checks import STRONGEST_W, checked_w
from baid.stackelberg.features import Scaler
from baid.stackelberg.focused import fit_decision_focused
from baid.stackelberg.game import USUAL_W, Seed
from baid.stackelberg.gp import fit_gp
from baid.stackelberg.history import History
from baid.stackelberg.logit import FLAT, BasisModel, fit_logit
from baid.stackelberg.network import fit_two_stage

METHODS: dict[str, Callable[[History, float, np.random.Generator], Model]] = {
    "gp": fit_gp,
    "logit": fit_logit,
    "two-stage": fit_two_stage,
    "decision-focused": fit_decision_focused,
}
NETWORKS = "two-stage", "decision-focused"
SAMPLE_ROWS = 2000
# A standard error of half the usual w cannot tell an attacker who ignores patrols from one who is twice as shy.
VAGUEST_W = -USUAL_W / 2


def learn(
    history: History, method: str = "gp", w: float | None = USUAL_W, augment: str | None = None, rng: Seed = 0
) -> Attacker:
    """Learn how he values targets, by "gp", "logit", "two-stage" or "decision-focused".

    `w=None` learns his weight on coverage too. If the history cannot tell it, a warning and a note say why, and the
    usual -4 stands in. `augment="paganda"` adds generated periods first.
    """
    if method not in METHODS:
        raise ModelError(f"There is no method {method!r}.{suggestion(method, METHODS)} Use one of {listed(METHODS)}.")
    if augment not in (None, "paganda"):
        raise ModelError(f"augment is {augment!r}, but must be None or 'paganda'.")
    rng = np.random.default_rng(rng)
    history = usable(history, 2 if method in NETWORKS or augment else 1)
    scaler = Scaler.of(history.features)
    scaled = history.remade(history.sizes, scaler(history.features), *history.arrays[1:])
    notes: list[str] = []
    model: Model | None = None
    w_stderr = None

    if w is None:
        linear = fit_logit(scaled, None)
        joint = linear if method == "logit" else fit_gp(scaled, None, rng)
        if doubt := _doubt_about_w(scaled, linear, joint):
            notes.append(f"w cannot be told from this history: {doubt}. The usual {USUAL_W:g} is assumed.")
            warnings.warn(notes[-1], stacklevel=2)
            w = USUAL_W
        else:
            w, w_stderr = max(joint.w, STRONGEST_W), joint.w_stderr
            model = None if method in NETWORKS or augment else joint
    w = checked_w(w)

    if augment:
        from baid.stackelberg.augmenting import paganda

        scaled = paganda(scaled, w=w, rng=rng).history
        notes.append("Generated periods were counted as real ones, so his types vary less than the evidence allows.")
    model = model or METHODS[method](scaled, w, rng)
    if method == "logit" and isinstance(model, BasisModel) and np.abs(model.posterior.weights).max() * FLAT > 8:
        notes.append("A coefficient is huge: some feature may split the attacked targets from the rest. Try 'gp'.")
    sample = rng.choice(history.features, SAMPLE_ROWS)
    return Attacker(method, w, w_stderr, tuple(notes), history.columns, model, scaler, sample)


def usable(history: History, least: int) -> History:
    """The periods that tell her something, if there are enough of them."""
    if not isinstance(history, History):
        raise TypeError(f"Expected a History, not {type(history).__name__}. For a file, use History.read(path).")
    informative = history.informative()
    if len(informative) < least:
        raise ModelError(
            f"This needs at least {least} period{'s' * (least > 1)} with an attack and two or more targets, but the "
            f"history has {len(informative)}."
        )
    return informative


def _doubt_about_w(history: History, linear: BasisModel, joint: BasisModel) -> str:
    """Why the estimate of w should not be used, or nothing."""
    _, first, which = np.unique(history.features, axis=0, return_index=True, return_inverse=True)
    fixed = np.array_equal(history.coverage[first][which.ravel()], history.coverage)
    if fixed and 2 * len(first) <= len(which):
        return "no target's coverage ever changed, so its effect cannot be told from the target's own appeal"
    # The linear fit has a flat prior, so it shows a coverage that merely follows the features.
    stderr = max(linear.w_stderr, joint.w_stderr)
    if stderr > max(VAGUEST_W, -joint.w / 4):
        return "for so few attacks, coverage varies too little between targets that are otherwise alike"
    if joint.w > 2 * stderr:
        return (
            f"more attacks were recorded where coverage was higher (w = {joint.w:.2g}), as happens when only patrols "
            "find them, or when patrols follow something that the features leave out"
        )
    if joint.w > -2 * stderr:
        return f"the estimate, {joint.w:.2g} with standard error {stderr:.2g}, does not show that patrols deter him"
    return ""
