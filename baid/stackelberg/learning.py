"""Learn an attacker from a history, by the count model or by any of the paper's four methods."""

import warnings
from collections.abc import Callable
from typing import Literal

import numpy as np

from baid.model.errors import LimitError, ModelError, listed, suggestion
from baid.stackelberg.attacker import SAMPLE_ROWS, Attacker, Model, usual_resources
from baid.stackelberg.checks import STRONGEST_W, checked_w
from baid.stackelberg.count_attacker import DEFAULT, DETERRED, learn_counts
from baid.stackelberg.detection import RECORDS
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
# A standard error of half the usual w cannot tell an attacker who ignores patrols from one who is twice as shy.
VAGUEST_W = -USUAL_W / 2


def learn(
    history: History,
    method: str | None = None,
    w: float | Literal["default"] | None = "default",
    augment: str | None = None,
    rng: Seed = 0,
    *,
    records: str | None = None,
    deterred: str | None = None,
) -> Attacker:
    """Learn how he values targets, and how patrols deter him.

    Parameters
    ----------
    history : History
        The past patrols and attacks.
    method : str, optional
        The default, "counts", allows for the flaws of real records. The paper's learners, "gp", "logit", "two-stage"
        and "decision-focused", take the counts to be a fair sample of all attacks.
    w : float or None
        His weight on coverage. None learns it, which is the default for "counts". The paper's learners assume -4 by
        default, and also, with a warning, if the history cannot tell it.
    augment : str, optional
        "paganda" adds generated periods before one of the paper's learners runs, which by default is "gp".
    rng : int or Generator
        The seed, or a source of random numbers.
    records : str, optional
        Which attacks are recorded: those that "patrols" find, "all" of them or a fair sample, or "both" patrols' finds
        and other reports. By default it is learnt.
    deterred : str, optional
        What a deterred attacker does: "move" or "stay-home". By default it is learnt.

    Returns
    -------
    Attacker
        It prints what was assumed and what draws him, and `Attacker.plan` plans against him.

    Raises
    ------
    ModelError
        If a setting is unknown or does not go with the method, or too few periods have an attack.

    Examples
    --------
    >>> from baid.stackelberg import History, learn
    >>> history = History([[[0.2], [0.9]]] * 3, None, [[0.5, 0.1]] * 3, [[0, 2], [1, 3], [0, 4]])
    >>> print(learn(history, records="patrols").assumptions[0])
    Only patrols find attacks, as you said. So a target that they never visited is unknown, not safe.
    """
    known, method = (DEFAULT, *METHODS), method or ("gp" if augment else DEFAULT)
    if method not in known:
        raise ModelError(f"There is no method {method!r}.{suggestion(method, known)} Use one of {listed(known)}.")
    for name, value, options in (
        ("augment", augment, ["paganda"]),
        ("records", records, RECORDS),
        ("deterred", deterred, DETERRED),
    ):
        if value not in (None, *options):
            raise ModelError(f"{name} is {value!r}, but must be None or one of {listed(options)}.")
    rng = np.random.default_rng(rng)
    if method == DEFAULT:
        if augment:
            raise ModelError(f"PAGANDA goes with the paper's learners. Name one as the method: {listed(METHODS)}.")
        usable(history, 1)
        return learn_counts(history, None if w is None or w == "default" else checked_w(w), records, deterred, rng)
    if records not in (None, "all") or deterred not in (None, "move"):
        raise ModelError(f"{method!r} takes all attacks to be recorded, and deterred ones to move. Use {DEFAULT!r}.")
    return _as_in_the_paper(history, method, USUAL_W if w == "default" else w, augment, rng)


def _as_in_the_paper(
    history: History, method: str, w: float | None, augment: str | None, rng: np.random.Generator
) -> Attacker:
    whole = history
    history = usable(history, 2 if method in NETWORKS or augment else 1)
    if history.columns[0].names_targets and not history.columns[0].levels:
        raise LimitError(
            f"There are too many targets for {method!r} to value each by name. Add features, or use {DEFAULT!r}."
        )
    scaler = Scaler.of(history.features)
    scaled = history.with_features(scaler(history.features))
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
            w, w_stderr = float(np.clip(joint.w, STRONGEST_W, 0)), joint.w_stderr
            model = None if method in NETWORKS or augment or joint.w > 0 else joint
    w = checked_w(w)

    if augment:
        from baid.stackelberg.augmenting import paganda

        scaled = paganda(scaled, w=w, rng=rng).history
        notes.append("Generated periods were counted as real ones, so his types vary less than the evidence allows.")
    model = model or METHODS[method](scaled, w, rng)
    if method == "logit" and isinstance(model, BasisModel) and np.abs(model.posterior.weights).max() * FLAT > 8:
        notes.append("A coefficient is huge: some feature may split the attacked targets from the rest. Try 'gp'.")
    sample = rng.choice(history.features, SAMPLE_ROWS)
    assumed = (f"This learner takes all attacks to be recorded. If only patrols find them, use {DEFAULT!r}.",)
    resources = usual_resources(whole)
    return Attacker(method, w, w_stderr, tuple(notes), assumed, resources, history.columns, model, scaler, sample, [])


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
    return ""
