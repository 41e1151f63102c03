"""The posts that patrols start from and return to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from baid.model.errors import LimitError, ModelError, suggestion
from baid.stackelberg.cells import labels, numbers, with_decimal_mark
from baid.stackelberg.checks import checked, checked_names
from baid.stackelberg.game import Floats
from baid.stackelberg.places import find_axes, in_degrees, to_degrees
from baid.stackelberg.sheets import FileName, Style, folded, read_sheet, text
from baid.stackelberg.targets import Targets
from baid.stackelberg.tracks import LOCATED, read_gpx, read_places

MOST_TEAMS = 50
NAME = r"(post|camp|station|base)([ _]?name)?", r"name|target"
TEAMS = r"teams?|patrols"


@dataclass(frozen=True, eq=False)
class Posts:
    """Posts, and how many teams each sends out every day.

    Parameters
    ----------
    names : tuple of str
        One for each post.
    coordinates : numpy.ndarray
        As (posts, 2), east first.
    axes : tuple of str
        The names of the two coordinates, such as ("lon", "lat").
    teams : tuple of int
        How many teams each post has.

    Examples
    --------
    >>> import numpy as np
    >>> from baid.stackelberg import Posts
    >>> Posts(("River Camp",), np.array([[34.02, -2.37]]), ("lon", "lat"), (2,)).teams
    (2,)
    """

    names: tuple[str, ...]
    coordinates: Floats
    axes: tuple[str, ...]
    teams: tuple[int, ...]

    @classmethod
    def read(
        cls, path: FileName, *, crs: str | None = None, decimal: str | None = None, encoding: str | None = None
    ) -> Self:
        """Read the waypoints of a GPX file, or a CSV or xlsx file with coordinates and any columns post and teams.

        Parameters
        ----------
        path : str or path
            The file.
        crs, decimal, encoding : str, optional
            As for `History.read`.

        Returns
        -------
        Posts
            Each has one team unless the file says otherwise.

        Raises
        ------
        ModelError
            If the file is faulty, or has no posts.

        Examples
        --------
        >>> from pathlib import Path
        >>> from baid.stackelberg import Posts
        >>> _ = Path("posts.csv").write_text("post,lon,lat\\nRiver Camp,34.02,-2.37")
        >>> Posts.read("posts.csv").names
        ('River Camp',)
        """
        if Path(path).suffix.lower() == ".gpx":
            if not (points := read_gpx(path).waypoints):
                raise ModelError(f"{os.fspath(path)} has no waypoints. Mark each post as one.")
            names = tuple(text(point.name or f"Post {number}") for number, point in enumerate(points, 1))
            return cls(names, np.array([(p.longitude, p.latitude) for p in points]), ("lon", "lat"), (1,) * len(names))
        style = Style(decimal, encoding, None, True)  # a post may well stand at 0, 0
        sheet = read_sheet(path, style, LOCATED)
        name, count = sheet.heading(*NAME), sheet.heading(TEAMS)
        style = with_decimal_mark(style, sheet, [*find_axes(sheet.columns), count])
        names = _numbered(len(sheet.rows))
        if name and labels(sheet, name):
            names = tuple(map(text, sheet.columns[name]))
        teams = numbers(sheet, count, style, 0, MOST_TEAMS, blank=1.0) if count else np.ones(len(names))
        for index in np.flatnonzero(teams % 1).tolist():
            raise sheet.fault(str(count), index, f"{teams[index]:g} is not a whole number.")
        return cls(names, *read_places(sheet, style, crs), tuple(teams.astype(int).tolist()))


def located(posts: Posts | Sequence[str] | ArrayLike, targets: Targets, teams: ArrayLike | None) -> Posts:
    """The posts that have teams, with coordinates of the same kind as those of `targets.in_degrees()`."""
    if not isinstance(posts, Posts):
        posts = _stated(posts, targets)
    count, goal = len(posts.names), targets.in_degrees().axes
    checked_names(posts.names, len(posts.coordinates), "posts")
    if targets.crs and not in_degrees(posts.axes):
        posts = replace(posts, coordinates=to_degrees(posts.coordinates, targets.crs), axes=goal)
    if in_degrees(posts.axes) != in_degrees(goal):
        raise ModelError(
            f"The posts have {posts.axes[0]!r} and {posts.axes[1]!r}, and the targets {goal[0]!r} and {goal[1]!r}. "
            "Name the flat coordinates' system, as crs= or --crs, such as EPSG:32736 for UTM zone 36 south."
        )
    if in_degrees(goal) and not (np.abs(posts.coordinates) <= [360, 90]).all():
        raise ModelError("A post's longitude or latitude is out of range. Give degrees, with the longitude first.")
    sizes = checked("teams", posts.teams if teams is None else teams, 0)
    if sizes.shape not in ((), (count,)) or (sizes % 1).any() or not sizes.any():
        raise ModelError(f"teams must be a whole number from 1 up, or one for each of the {count:,} posts.")
    sizes = np.broadcast_to(sizes, count)
    if sizes.sum() > MOST_TEAMS:
        raise LimitError(f"There are {sizes.sum():,.0f} teams, and {MOST_TEAMS} is the most. Plan the area in parts.")
    used = np.flatnonzero(sizes)
    return Posts(tuple(posts.names[i] for i in used), posts.coordinates[used], goal, tuple(map(int, sizes[used])))


def _stated(posts: Sequence[str] | ArrayLike, targets: Targets) -> Posts:
    """Posts from a list, each entry of which is a target's name or a pair of coordinates like the targets'."""
    entries = [posts] if isinstance(posts, str) or not np.iterable(posts) else list(posts)
    if not entries:
        raise ModelError("There are no posts. Routes need at least one.")
    known = {folded(name): row for row, name in enumerate(targets.names)}
    names, coordinates = list(_numbered(len(entries))), np.empty((len(entries), 2))
    for index, entry in enumerate(entries):
        if isinstance(entry, str):
            if (row := known.get(folded(entry))) is None:
                raise ModelError(f"The post {entry!r} is not a target's name.{suggestion(entry, targets.names)}")
            names[index], coordinates[index] = targets.names[row], np.asarray(targets.coordinates)[row]
        elif (pair := checked(f"posts[{index}]", entry)).shape == (2,):
            coordinates[index] = pair
        else:
            raise ModelError(f"posts[{index}] must be a target's name or two coordinates, as in posts=[(3.5, 0)].")
    return Posts(tuple(names), coordinates, targets.axes, (1,) * len(names))


def _numbered(count: int) -> tuple[str, ...]:
    return tuple(f"Post {number}" for number in range(1, count + 1))
