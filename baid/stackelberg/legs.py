"""The legs that a team can walk between targets, and how long they are."""

from collections.abc import Sequence

import numpy as np
import scipy

from baid.show.extras import require
from baid.stackelberg.game import Floats
from baid.stackelberg.places import KM, flat_unit, in_degrees, neighbours, points, spacing
from baid.stackelberg.targets import Targets


def lengths(starts: Floats, ends: Floats, targets: Targets) -> Floats:
    """The km between places whose coordinates are like the targets'. For degrees, it is on the WGS 84 ellipsoid."""
    starts, ends = np.broadcast_arrays(starts, ends)
    if in_degrees(targets.axes):
        geodesics = require("pyproj", "patrol").Geod(ellps="WGS84").inv(*starts.T.tolist(), *ends.T.tolist())
        return np.array(geodesics[2]) / 1000
    return np.hypot(*(ends - starts).T) * KM[flat_unit(np.asarray(targets.coordinates), targets.axes)]


def legs_between(targets: Targets, closed: Floats) -> "scipy.sparse.csr_array":
    """The km of each leg, as a symmetric matrix. No leg leads to a `closed` target.

    Legs join neighbours. On a grid those are the eight cells around each, so no leg jumps a cell that is missing.
    """
    coordinates = np.asarray(targets.coordinates)
    starts, ends = scipy.sparse.triu(neighbours(points(coordinates, targets.axes))).nonzero()
    km = lengths(coordinates[starts], coordinates[ends], targets).clip(1e-9)  # a sparse matrix cannot hold a 0
    kept = ~(closed[starts] | closed[ends])
    if len(km) and _is_grid(coordinates, targets.axes):
        kept &= km <= max(1.5 * np.quantile(km, 0.1), 1.1 * np.quantile(km, 0.75, method="lower"))
    legs = scipy.sparse.csr_array((km[kept], (starts[kept], ends[kept])), (len(closed), len(closed)))
    return legs + legs.T


def _is_grid(coordinates: Floats, axes: Sequence[str]) -> bool:
    """Whether nearly all the places are equally far from their nearest other one."""
    places = points(coordinates, axes)
    nearest = scipy.spatial.KDTree(places).query(places, [2])[0]
    return bool(np.isclose(nearest, spacing(places), 0.05, 0).mean() >= 0.8)
