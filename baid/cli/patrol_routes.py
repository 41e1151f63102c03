"""The options of `baid patrol` that ask for routes."""

import argparse
import re
from typing import Any

import numpy as np

from baid.cli.errors import UsageError
from baid.stackelberg.places import in_degrees, kilometres, to_degrees
from baid.stackelberg.posts import Posts
from baid.stackelberg.targets import Targets

PAIR = re.compile(r"\s*([-+]?\d*\.?\d+)\s*[,\s]\s*([-+]?\d*\.?\d+)\s*")


def check_route_options(arguments: argparse.Namespace) -> None:
    """Refuse options that do not go together, before any slow work."""
    if not (arguments.posts or arguments.post):
        if arguments.distance or arguments.teams:
            raise UsageError("--distance and --teams are for routes, which need --posts FILE or --post PLACE too.")
    elif arguments.posts and arguments.post:
        raise UsageError("Give either --posts or --post, not both.")
    elif arguments.distance is None:
        raise UsageError("Routes need the most that a team walks in a day, such as --distance 12km.")
    elif arguments.resources is not None:
        raise UsageError("With posts, the teams and --distance are the resources. Leave out --resources.")
    else:
        kilometres(arguments.distance, "--distance")


def stated_posts(arguments: argparse.Namespace, targets: Targets) -> Posts | list[Any] | None:
    """The posts as `Attacker.routes` takes them, or None if no routes are asked for."""
    if arguments.posts:
        return Posts.read(arguments.posts, crs=arguments.crs, decimal=arguments.decimal, encoding=arguments.encoding)
    return arguments.post and [_place(text, targets, arguments.crs) for text in arguments.post]


def _place(text: str, targets: Targets, crs: str | None) -> Any:
    """A target's name, or coordinates like the targets'. Those of a list of incidents are in degrees if they can be."""
    if text in targets.names or not (match := PAIR.fullmatch(text)):
        return text
    pair = np.array([match.groups()], float)
    return (to_degrees(pair, crs) if crs and in_degrees(targets.axes) and np.abs(pair).max() > 360 else pair)[0]
