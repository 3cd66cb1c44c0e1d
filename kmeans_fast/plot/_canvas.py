"""What all the pictures share: axes, colours, and the user's words as plain text."""

import re
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, hsv_to_rgb, to_rgba_array

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.table import printable
from kmeans_fast._base.types import Floats

PLAIN: dict[str, Any] = {"parse_math": False, "usetex": False}  # so that "$" is a dollar
# Multiples of these, modulo 1, spread evenly over hue, saturation and value.
COLOR_STEPS = np.array([0.6180339887, 0.7548776662, 0.5698402910])
PALEST, DARKEST = 0.35, 0.5  # the least saturation and value that show on white and under black


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.4, 4.8), **options: Any) -> Axes:
    """The axes given, or those of a new figure."""
    if ax is None:
        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot(**options)
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    return ax


def colors(k: int) -> Floats:
    """The colours of clusters 0 to k - 1, as rows of RGB. A cluster's does not depend on k.

    >>> colors(40)[:3].tolist() == colors(3).tolist()
    True
    """
    usual = to_rgba_array(list(TABLEAU_COLORS.values()))[:, :3]
    spread = np.arange(1, whole_number("k", k, 0) + 1)[:, None] * COLOR_STEPS % 1
    least = np.array([0, PALEST, DARKEST])
    return np.vstack([usual, hsv_to_rgb(least + spread * (1 - least))])[:k]


def fitted(name: str, width: int, most_lines: int) -> str:
    """A name broken into lines. One that is too long loses its middle, since ends tell apart."""
    name = printable(name)
    # A line ends with the name, or after a separator, or else where it is full.
    line = rf".{{1,{width}}}$|.{{1,{width - 1}}}[ _/.-]|.{{{width}}}"
    lines = [text.strip() for text in re.findall(line, name)]
    if len(lines) <= most_lines:
        return "\n".join(lines)
    return "\n".join([*lines[: most_lines - 1], f"…{name[1 - width :].lstrip()}"])
