"""The best mixed strategy to commit to, as a mixed-integer linear programme.

It is the programme of Paruchuri et al. (2008), with a constraint for each pair of replies in place of their large
constant, which is far tighter. A *case* is one type in one of his situations. `z[case, reply, cell]` is her
probability of a cell (an option in a situation of hers) if that reply is made, and else 0.
"""

from itertools import cycle
from typing import Any, NamedTuple

import numpy as np

from reductions.methods.monte_carlo import ROUNDING

MOST_REPLIES = 400  # over all cases
_RIVALS = 6  # his next best replies, that a local search tries
_MOST_SECONDS = 6  # a longer proof may take hours, and a limit on nodes would not bound the work at the root


class Payoffs(NamedTuple):
    """Arrays (case, reply, cell), which are linear in her mix; and what is allowed to her and to him."""

    mass: np.ndarray
    hers: np.ndarray
    his: np.ndarray
    magnitude: np.ndarray  # of the sums in `his`, which bounds their rounding error
    options: np.ndarray  # (situation, option)
    replies: np.ndarray  # (case, reply)


class Best(NamedTuple):
    """At `inside` he makes the same replies as at `mix`, and prefers them strictly wherever he can."""

    mix: np.ndarray
    inside: np.ndarray
    value: float


class Programme:
    def __init__(self, payoffs: Payoffs) -> None:
        self.payoffs, (self.cases, self.replies, self.cells) = payoffs, payoffs.hers.shape
        centred = payoffs.hers - payoffs.mass * payoffs.hers.sum() / payoffs.mass.sum()
        self.scale = max(float(np.abs(centred).sum(0).max()), 1e-300)
        self.worth = centred / self.scale
        # (case, reply, other reply, cell): how much he gains by the one over the other
        self.gains = (payoffs.his[:, :, None] - payoffs.his[:, None]) * payoffs.replies[:, None, :, None]
        self.gains[np.abs(self.gains) <= ROUNDING * (payoffs.magnitude[:, :, None] + payoffs.magnitude[:, None])] = 0
        self.gains /= np.maximum(np.abs(self.gains).max(-1, keepdims=True), 1e-300)
        self.gains[np.abs(self.gains) < 1e-12] = 0
        self.by_row = np.kron(np.eye(len(payoffs.options)), np.ones(payoffs.options.shape[1]))
        self.bounds = [(0, int(allowed)) for allowed in payoffs.options.ravel()]

    def proved(self) -> np.ndarray | None:
        """His reply in each case at the optimum, if that can be proved in time."""
        from scipy import optimize, sparse

        cases, replies, cells, rows, eye = self.cases, self.replies, self.cells, len(self.by_row), sparse.eye
        each_case = sparse.kron(eye(cases), sparse.kron(np.ones((1, replies)), eye(cells)))
        blocks: list[list[Any]] = [  # the variables are her mix, z, and which replies are made
            [self.by_row, None, None],
            [-sparse.vstack([eye(cells)] * cases), each_case, None],
            [
                None,
                sparse.kron(eye(cases * replies), self.by_row),
                -sparse.kron(eye(cases * replies), np.ones((rows, 1))),
            ],
            [None, sparse.block_diag(list(self.gains.reshape(-1, replies, cells))), None],
        ]
        low = np.r_[np.ones(rows), np.zeros(cases * (cells + replies * rows + replies**2))]
        high = np.r_[low[: -cases * replies**2], np.full(cases * replies**2, np.inf)]
        found = optimize.milp(
            np.r_[np.zeros(cells), -1e3 * self.worth.ravel(), np.zeros(cases * replies)],
            integrality=np.r_[np.zeros(cells + self.worth.size), np.ones(cases * replies)],
            bounds=(0, np.r_[self.payoffs.options.ravel(), np.ones(self.worth.size), self.payoffs.replies.ravel()]),
            constraints=(sparse.bmat(blocks, "csr"), low, high),
            options={"mip_rel_gap": 0, "time_limit": _MOST_SECONDS},
        )
        return None if found.status else found.x[-cases * replies :].reshape(cases, replies).argmax(1)

    def _vertex(self, made: np.ndarray) -> Any:
        from scipy import optimize

        leads = self.gains[np.arange(self.cases), made].reshape(-1, self.cells)
        worth, ones = self.worth[np.arange(self.cases), made].sum(0), np.ones(len(self.by_row))
        return optimize.linprog(-worth, -leads, np.zeros(len(leads)), self.by_row, ones, self.bounds)

    def improved(self, mix: np.ndarray) -> np.ndarray:
        """His replies to a mix, changed one case at a time for as long as that helps her."""

        def ranked(mix: np.ndarray) -> np.ndarray:
            return np.argsort(np.where(self.payoffs.replies, -self.payoffs.his @ mix, np.inf), 1, kind="stable")

        made = ranked(mix.ravel())[:, 0]
        best, idle = self._vertex(made), 0
        for case in cycle(range(self.cases)):
            if best.status or (idle := idle + 1) > self.cases:
                break
            for reply in ranked(best.x)[case, : min(_RIVALS, self.payoffs.replies[case].sum())]:
                other = np.where(np.arange(self.cases) == case, reply, made)
                if not (found := self._vertex(other)).status and found.fun < best.fun - 1e-9:
                    made, best, idle = other, found, 0
        return made

    def best(self, made: np.ndarray | None) -> Best | None:
        """Her best mix among those at which he makes these replies, if there is one."""
        from scipy import optimize

        if made is None:
            return None
        leads, vertex = self.gains[np.arange(self.cases), made].reshape(-1, self.cells), self._vertex(made)
        count, rows = len(leads), len(self.by_row)
        inside = optimize.linprog(
            np.r_[np.zeros(self.cells), -np.ones(count)],
            *(np.c_[-leads, np.eye(count)], np.zeros(count)),
            *(np.c_[self.by_row, np.zeros((rows, count))], np.ones(rows)),
            bounds=self.bounds + [(0, 1e-3)] * count,
        )
        if vertex.status or inside.status:
            return None
        mix, within = (np.maximum(point.x[: self.cells], 0) for point in (vertex, inside))
        value = float(self.payoffs.hers[np.arange(self.cases), made].sum(0) @ mix)
        return Best(mix.reshape(rows, -1), within.reshape(rows, -1), value)
