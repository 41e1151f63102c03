"""A plan that can be walked: a mix of round trips from posts."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from baid.model.errors import ModelError
from baid.show.files import write
from baid.stackelberg.exporting import as_geojson, as_gpx
from baid.stackelberg.game import Floats, Indices, Seed
from baid.stackelberg.plan import Plan
from baid.stackelberg.posts import Posts
from baid.stackelberg.sheets import FileName
from baid.stackelberg.tables import rounded
from baid.stackelberg.targets import Targets


class Route(NamedTuple):
    """One round trip.

    `cells` holds the indices of the targets in the order walked. `line` is (points, 2), from the post and back to it.
    `share` is the share of the days on which a team walks it.
    """

    number: int
    post: str
    cells: tuple[int, ...]
    line: Floats
    km: float
    share: float


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class RoutePlan(Plan):
    """A plan whose coverage, and so whose `gains`, are those of a mix of `routes`.

    Each day is one of the `outings`, drawn by its share in `shares`. `outings` is (outings, teams), and holds indices
    of `routes`. `loss` is her average loss, and no mix of routes has one below `bound`. `sites` are the targets, in
    degrees if they can be.
    """

    routes: tuple[Route, ...]
    outings: Indices
    shares: Floats
    loss: float
    bound: float
    posts: Posts
    sites: Targets
    notes: tuple[str, ...]

    @property
    def gap(self) -> float:
        """The most by which her loss can exceed that of the best mix of routes, as a share of that."""
        if self.loss <= self.bound + 1e-9 * np.abs(self.defender_values).max():
            return 0.0
        return self.loss / self.bound - 1 if self.bound else np.inf

    @property
    def teams(self) -> tuple[str, ...]:
        """The teams' names, in the order of the columns of `outings` and `duties`."""
        sizes = zip(self.posts.names, self.posts.teams)
        return tuple(f"{name}, team {i + 1}" if size > 1 else name for name, size in sizes for i in range(size))

    def duties(self, days: int, rng: Seed = None) -> Indices:
        """The route of each team on each day, as (days, teams) indices of `routes`. Days are independent."""
        self._check_days(days)
        return self.outings[np.random.default_rng(rng).choice(len(self.shares), days, p=self.shares)]

    def rosters(self, days: int, rng: Seed = None) -> NDArray[np.bool_]:
        """Whether each target is patrolled on each day, for the same draws as `duties` makes with this seed."""
        return self.patrolled(self.duties(days, rng))

    def patrolled(self, duties: Indices) -> NDArray[np.bool_]:
        """Whether the result of `duties` enters each target on each day, as (days, targets)."""
        enters = np.array([np.isin(np.arange(len(self.coverage)), route.cells) for route in self.routes])
        rosters = np.zeros((len(duties), len(self.coverage)), bool)
        for team in duties.T:
            rosters |= enters[team]
        return rosters

    def write(self, path: FileName) -> None:
        """Write the posts and routes to a file whose name ends in .gpx or .geojson."""
        writers = {".gpx": as_gpx, ".geojson": as_geojson, ".json": as_geojson}
        if (suffix := Path(path).suffix.lower()) not in writers:
            raise ModelError(f"{path} must end in .gpx or .geojson.")
        write(path, writers[suffix](self))

    def plot_routes(self, duties: Indices | None = None, ax: Any = None) -> Any:
        """Map the legs, the more walked the thicker. Given one day's `duties`, map its routes alone. Returns `ax`."""
        from baid.stackelberg.maps import day_map, route_map

        return route_map(self, ax) if duties is None else day_map(self, np.ravel(duties), ax)

    def __repr__(self) -> str:
        counts = (len(self.teams), "team"), (len(self.routes), "route"), (len(self.posts.names), "post")
        teams, routes, posts = (f"{count:,} {thing}{'s' * (count != 1)}" for count, thing in counts)
        longest, each_day = max(route.km for route in self.routes), float(self.coverage.sum())
        lines = [
            super().__repr__(),
            f"That is for {teams} from {posts}, on {routes} of up to {rounded(longest)} km, which cover "
            f"{rounded(each_day)} targets a day."
            + " Uniform patrols spread as much, walkable or not."
            * bool(self.gains),
            f"Its loss is at most {np.ceil(1000 * self.gap) / 1000:.1%} above that of the best mix of routes."
            if self.gap < 1
            else f"Its loss is {rounded(self.loss)}, and no mix of routes has one below {rounded(self.bound)}.",
        ]
        return "\n".join([*lines, *self.notes])
