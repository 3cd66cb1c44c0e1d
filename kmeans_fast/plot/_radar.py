"""The radar chart, which draws the centers as polygons with one spoke for each column."""

from collections.abc import Iterable
from math import ceil
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.patches import Circle
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Affine2D, Affine2DBase

from kmeans_fast._base.types import Data, Floats
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
from kmeans_fast._results.clustering import cluster_number, column_names
from kmeans_fast.plot._canvas import PLAIN_TEXT, axes_for, colors, wrap_name
from kmeans_fast.plot._rows import columns_of, model_of, open_rows, sample_of

MAX_SPOKES = 48  # No more names than this fit around the rim.
MAX_UPRIGHT = 10  # With more spokes than this, the names point outwards instead of lying level.
MAX_FILLED = 6  # With more polygons than this, their fills would blend into one color.
MAX_IN_LEGEND, LEGEND_ROWS = 60, 20
HUB = 0.12  # The lowest value lies at this radius rather than 0, so that a polygon keeps a shape.
RINGS = (0, 0.25, 0.5, 0.75, 1)
NAME_WIDTH = 22  # A line of a name has at most this many letters.
FONT_SIZE, NAME_GAP = 9, 6  # These are in points. The gap lies between the rim and a name.
DIAMETER, LEGEND_WIDTH = 4.2, 0.75  # These are in inches. The width is that of one legend column.
MIN_DISC = 0.3  # The disc keeps this share of the axes, however much room the names need.


def radar(
    fit: Fit | KMeansModel,
    X: Data | None = None,
    *,
    clusters: Iterable[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw one polygon for each center, with a named spoke for each column.

    Of more than 48 columns, the 48 in which the centers differ most are drawn.

    Parameters
    ----------
    fit : Fit or KMeansModel
        The result of `kf.kmeans`, or its model.
    X : array-like, data frame, sparse matrix or Chunks of shape (n, d), optional
        The fitted rows, or new ones. A frame's columns are matched by name. If given, a spoke
        shows a center's percentile among the rows, and the darker ring is the median. Otherwise a
        spoke runs from the lowest center to the highest.
    clusters : iterable of int, optional
        The numbers of the clusters to draw. By default, all are drawn.
    ax : matplotlib.axes.Axes, optional
        The axes to draw in. By default, a new figure is made. They may be ordinary or polar.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Raises
    ------
    ValueError
        If X does not have the model's columns, or `clusters` names one that does not exist.
    TypeError
        If `fit` is neither a fit nor a model, or `ax` is not one Axes.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> model = kf.KMeansModel([[1, 5, 2], [4, 1, 3]], columns=["sweet", "sour", "salty"])
    >>> [text.get_text() for text in kf.plot.radar(model).texts]
    ['sweet', 'sour', 'salty']
    """
    model = model_of(fit)
    clusters = range(model.k) if clusters is None else clusters
    chosen = [cluster_number("each of clusters", j, model.k) for j in clusters]
    centers = model._metric.points(model.centers)
    columns = np.sort(np.argsort(-centers.std(axis=0), kind="stable")[:MAX_SPOKES])
    if X is None:
        heights = min_max_scaled(centers[:, columns])
        caption = "From the lowest centre to the highest"
    else:
        rows = columns_of(sample_of(open_rows(model, X)), model, columns)
        heights = np.column_stack(
            list(map(percentiles, centers[:, columns].T, rows.T, strict=True))
        )
        caption = "Percentile among the rows: rings at 0, 25, 50, 75 and 100"
    if len(columns) < model.d:
        caption += f"\nThe {len(columns)} of {model.d:,} columns in which the centres differ most"

    all_names, upright = column_names(model.columns, model.d), len(columns) <= MAX_UPRIGHT
    names = [wrap_name(all_names[j], NAME_WIDTH, 3 if upright else 2) for j in columns]
    # The names reach this many inches past the rim, sideways and upwards.
    across = (max(map(width_of, names)) + 2 * NAME_GAP) / 72
    above = 0.2 + 0.15 * max(name.count("\n") + 1 for name in names) if upright else across
    legend_columns = ceil(len(chosen) / LEGEND_ROWS) if len(chosen) <= MAX_IN_LEGEND else 0
    beside = LEGEND_WIDTH * legend_columns
    ax = axes_for(ax, (DIAMETER + 2 * across + beside + 0.1, DIAMETER + 2 * above + 0.5))
    ax.set_axis_off()
    ax.set_title(caption, size="medium")

    # Two spokes in one line would put all the polygons on top of each other.
    angles = np.pi / 2 - np.arange(len(columns)) * 2 * np.pi / max(len(columns), 3)
    spokes = np.column_stack([np.cos(angles), np.sin(angles)])
    disc = Disc(ax, (across, above), (across + beside, above))
    draw_grid(ax, spokes, disc)
    name_spokes(ax, spokes, names, upright, disc)
    palette, lines, few = colors(model.k), [], len(chosen) <= MAX_FILLED
    for j in chosen:
        corners = (spokes * radius_of(heights[j])[:, None]).take(range(-1, len(spokes)), axis=0)
        style: dict[str, Any] = {"color": palette[j], "transform": disc, "clip_on": False}
        lines += ax.plot(*corners.T, "o-", lw=1.8 if few else 1, ms=3, label=str(j), **style)
        if few:
            ax.fill(*corners.T, alpha=0.1, linewidth=0, **style)
    if legend_columns:
        legend: dict[str, Any] = {"fontsize": FONT_SIZE, "columnspacing": 1, "frameon": False}
        legend |= {"title": "cluster", "loc": "center right"}
        ax.legend(handles=lines, ncols=legend_columns, **legend)
    return ax


class Disc(Affine2DBase):
    """A transform that makes the unit circle as large as fits in the axes, less some margins.

    The margins are in inches. They keep the names inside the axes, where no layout clips them.
    """

    def __init__(self, ax: Axes, before: tuple[float, float], after: tuple[float, float]) -> None:
        super().__init__()
        self.ax, self.margins = ax, np.array([before, np.negative(after)])
        self.set_children(ax.bbox)

    def get_matrix(self) -> Floats:
        low, high = self.ax.bbox.get_points() + self.margins * self.ax.figure.dpi
        radius = max((high - low).min(), MIN_DISC * min(self.ax.bbox.size)) / 2
        self._inverted = None
        return Affine2D().scale(radius).translate(*(low + high) / 2).get_matrix()


def percentiles(values: Floats, column: Floats) -> Floats:
    """Return each value's rank in the column, from 0 to 1.

    Ties share their middle rank. Ranks are interpolated, so that values in between stay distinct.
    """
    levels, counts = np.unique(column, return_counts=True)
    return np.asarray(np.interp(values, levels, (counts.cumsum() - counts / 2) / len(column)))


def min_max_scaled(centers: Floats) -> Floats:
    """Scale each column to run from 0 to 1. A constant column becomes 0.5."""
    width = np.ptp(centers, axis=0)
    heights = np.full(centers.shape, 0.5)
    np.divide(centers - centers.min(axis=0), width, out=heights, where=width > 0)
    return heights


def radius_of(height: Any) -> Any:
    return HUB + (1 - HUB) * height


def width_of(name: str) -> float:
    """Return the width of a name's longest line, in points."""
    font = FontProperties(size=FONT_SIZE)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in name.split("\n"))


def draw_grid(ax: Axes, spokes: Floats, disc: Disc) -> None:
    style: dict[str, Any] = {"transform": disc, "clip_on": False, "linewidth": 0.8, "zorder": 1}
    for ring in RINGS:
        shade = "0.55" if ring == 0.5 else "0.85"
        ax.add_artist(Circle((0, 0), radius_of(ring), fill=False, color=shade, **style))
    for spoke in spokes:
        ax.add_artist(Line2D(*np.c_[HUB * spoke, spoke], color="0.85", **style))


def name_spokes(ax: Axes, spokes: Floats, names: list[str], upright: bool, disc: Disc) -> None:
    for (x, y), name in zip(spokes.round(6), names, strict=True):
        if upright:
            side, level = int(np.sign(x)), int(np.sign(round(y)))
            alignment: dict[str, Any] = {"ha": ("center", "left", "right")[side]}
            alignment["va"] = ("center", "bottom", "top")[level]
        else:
            turn = np.degrees(np.arctan2(y, x)) + (180 if x < 0 else 0)
            alignment = {"ha": "right" if x < 0 else "left", "va": "center", "rotation": turn}
            alignment |= {"rotation_mode": "anchor"}
        gap, style = (NAME_GAP * x, NAME_GAP * y), alignment | PLAIN_TEXT
        ax.annotate(name, (x, y), gap, disc, "offset points", size=FONT_SIZE, **style)
