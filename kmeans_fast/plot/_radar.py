"""The centres as polygons, with one spoke for each column."""

from __future__ import annotations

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

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Floats, Indices
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
from kmeans_fast._results.summary import column_names
from kmeans_fast.plot._canvas import PLAIN, axes_for, colors, fitted
from kmeans_fast.plot._rows import columns_of, model_of, open_rows, sample_of

MAX_SPOKES = 48  # whose names fit round the rim
MAX_UPRIGHT = 10  # spokes whose names can lie level; more point outwards
MAX_FILLED = 6  # polygons; the fills of more would turn to mud
MAX_IN_LEGEND, LEGEND_ROWS = 60, 20
HUB = 0.12  # the radius of the lowest value, so that a polygon keeps a shape
RINGS = (0, 0.25, 0.5, 0.75, 1)
NAME_WIDTH, FONT_SIZE, NAME_GAP = 22, 9, 6  # letters in a line; points; points from the rim
DIAMETER, LEGEND_WIDTH = 4.2, 0.75  # inches, the second for each column
LEAST_DISC = 0.3  # of the axes, however much room the names want


def radar(
    fit: Fit | KMeansModel,
    X: Any = None,
    *,
    clusters: Iterable[int] | None = None,
    ax: Axes | None = None,
) -> Axes:
    """One polygon for each centre, with a named spoke for each column.

    Args:
        fit: a fit or a model. Of more than 48 columns, those in which its centres differ most
            are drawn.
        X: the rows. A spoke then shows a centre's percentile among them; without them, it runs
            from the lowest centre to the highest.
        clusters: the ones to draw; by default all.
        ax: ordinary or polar axes.
    """
    model = model_of(fit)
    chosen = range(model.k) if clusters is None else [cluster_number(j, model.k) for j in clusters]
    centers = model._metric.points(model.centers)
    columns = most_telling(centers)
    if X is None:
        heights, caption = (
            among_centers(centers[:, columns]),
            "From the lowest centre to the highest",
        )
    else:
        rows = columns_of(sample_of(open_rows(model, X)), model, columns)
        heights = np.column_stack(list(map(percentiles, centers[:, columns].T, rows.T)))
        caption = "Percentile among the rows: rings at 0, 25, 50, 75 and 100"
    if len(columns) < model.d:
        caption += f"\nThe {len(columns)} of {model.d:,} columns in which the centres differ most"

    all_names, upright = column_names(model.columns, model.d), len(columns) <= MAX_UPRIGHT
    names = [fitted(all_names[j], NAME_WIDTH, 3 if upright else 2) for j in columns]
    # In inches, how far the names reach past the rim.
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
    draw_web(ax, spokes, disc)
    name_spokes(ax, spokes, names, upright, disc)
    palette, lines, few = colors(model.k), [], len(chosen) <= MAX_FILLED
    for j in chosen:
        corners = (spokes * radius_of(heights[j])[:, None]).take(range(-1, len(spokes)), axis=0)
        style: dict[str, Any] = {"color": palette[j], "transform": disc, "clip_on": False}
        lines += ax.plot(*corners.T, "o-", lw=1.8 if few else 1, ms=3, label=str(j), **style)
        if few:
            ax.fill(*corners.T, alpha=0.1, linewidth=0, **style)
    if legend_columns:
        look: dict[str, Any] = {"fontsize": FONT_SIZE, "columnspacing": 1, "frameon": False}
        ax.legend(handles=lines, title="cluster", ncols=legend_columns, loc="center right", **look)
    return ax


class Disc(Affine2DBase):
    """Makes the unit circle as large as fits in the axes, within margins in inches.

    The names then lie inside the axes, so no layout of the figure cuts them off.
    """

    def __init__(self, ax: Axes, before: tuple[float, float], after: tuple[float, float]) -> None:
        super().__init__()
        self.ax, self.margins = ax, np.array([before, np.negative(after)])
        self.set_children(ax.bbox)

    def get_matrix(self) -> Floats:
        low, high = self.ax.bbox.get_points() + self.margins * self.ax.figure.dpi
        radius = max((high - low).min(), LEAST_DISC * min(self.ax.bbox.size)) / 2
        self._inverted = None
        return Affine2D().scale(radius).translate(*(low + high) / 2).get_matrix()


def cluster_number(j: Any, k: int) -> int:
    if whole_number("each of clusters", j, 0) >= k:
        raise ValueError(f"there is no cluster {j}: they run from 0 to {k - 1}")
    return int(j)


def most_telling(centers: Floats) -> Indices:
    return np.sort(np.argsort(-centers.std(axis=0), kind="stable")[:MAX_SPOKES])


def percentiles(values: Floats, column: Floats) -> Floats:
    """From 0 to 1. Ties share their middle rank, and values between ranks stay distinct."""
    levels, counts = np.unique(column, return_counts=True)
    return np.asarray(np.interp(values, levels, (counts.cumsum() - counts / 2) / len(column)))


def among_centers(centers: Floats) -> Floats:
    """From 0 to 1; a half where all are alike."""
    width = np.ptp(centers, axis=0)
    heights = np.full(centers.shape, 0.5)
    np.divide(centers - centers.min(axis=0), width, out=heights, where=width > 0)
    return heights


def radius_of(height: Any) -> Any:
    return HUB + (1 - HUB) * height


def width_of(name: str) -> float:
    """In points."""
    font = FontProperties(size=FONT_SIZE)
    measure = text_to_path.get_text_width_height_descent
    return max(measure(line, font, ismath=False)[0] for line in name.split("\n"))


def draw_web(ax: Axes, spokes: Floats, disc: Disc) -> None:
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
            pose: dict[str, Any] = {"ha": ("center", "left", "right")[side]}
            pose["va"] = ("center", "bottom", "top")[level]
        else:
            turn = np.degrees(np.arctan2(y, x)) + (180 if x < 0 else 0)
            pose = {"ha": "right" if x < 0 else "left", "va": "center", "rotation": turn}
            pose |= {"rotation_mode": "anchor"}
        gap = (NAME_GAP * x, NAME_GAP * y)
        ax.annotate(name, (x, y), gap, disc, "offset points", size=FONT_SIZE, **pose, **PLAIN)
