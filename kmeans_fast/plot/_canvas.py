"""What all the pictures share: making axes, the clusters' colors, and wrapping column names."""

import re
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.colors import TABLEAU_COLORS, hsv_to_rgb, to_rgba_array

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.table import printable
from kmeans_fast._base.types import Floats

# Column names are drawn as plain text, so that a "$" does not start a formula.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}
# Multiples of these, modulo 1, spread evenly over hue, saturation and value.
COLOR_STEPS = np.array([0.6180339887, 0.7548776662, 0.5698402910])
MIN_SATURATION, MIN_VALUE = 0.35, 0.5  # Paler colors vanish on white, and darker ones under black.


def axes_for(ax: Axes | None, size: tuple[float, float] = (6.4, 4.8), **options: Any) -> Axes:
    """Return the given axes, or those of a new figure of this size in inches."""
    if ax is None:
        ax = pyplot.figure(figsize=size, layout="constrained").add_subplot(**options)
    if not isinstance(ax, Axes):
        raise TypeError(f"ax must be one Matplotlib Axes, not {type(ax).__name__}")
    return ax


def colors(k: int) -> Floats:
    """Return the colors that the pictures give to clusters 0 to k - 1.

    A cluster's color does not depend on k. The first ten are Matplotlib's usual ones.

    Parameters
    ----------
    k : int
        The number of clusters.

    Returns
    -------
    ndarray of shape (k, 3)
        The red, green and blue of each cluster, from 0 to 1.

    Raises
    ------
    ValueError
        If k is negative.
    TypeError
        If k is not a whole number.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> kf.plot.colors(3).shape
    (3, 3)
    >>> kf.plot.colors(40)[:3].tolist() == kf.plot.colors(3).tolist()
    True
    """
    usual = to_rgba_array(list(TABLEAU_COLORS.values()))[:, :3]
    spread = np.arange(1, whole_number("k", k, 0) + 1)[:, None] * COLOR_STEPS % 1
    least = np.array([0, MIN_SATURATION, MIN_VALUE])
    return np.vstack([usual, hsv_to_rgb(least + spread * (1 - least))])[:k]


def wrap_name(name: str, width: int, max_lines: int) -> str:
    """Break a name into lines. If it is too long, drop its middle: the ends tell names apart."""
    name = printable(name)
    # A line ends with the name, or after a separator, or else where it is full.
    line = rf".{{1,{width}}}$|.{{1,{width - 1}}}[ _/.-]|.{{{width}}}"
    lines = [text.strip() for text in re.findall(line, name)]
    if len(lines) <= max_lines:
        return "\n".join(lines)
    return "\n".join([*lines[: max_lines - 1], f"…{name[1 - width :].lstrip()}"])
