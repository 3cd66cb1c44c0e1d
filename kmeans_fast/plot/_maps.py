"""Pictures of where the rows and the centres lie."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Array, Floats, Labels
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
from kmeans_fast._results.summary import column_names
from kmeans_fast._rows.groups import Groups
from kmeans_fast.plot._canvas import PLAIN, axes_for, colors, fitted
from kmeans_fast.plot._numbers import Numbers
from kmeans_fast.plot._rows import (
    Placement,
    labels_of,
    model_at,
    model_of,
    nearest,
    open_rows,
    placement_of,
)
from kmeans_fast.stop import Step

MIXED_ROWS = 8000  # drawn in random order, at 20 times the cost of rows drawn cluster by cluster
MAX_NUMBERED, MAX_NUMBERED_IN_PANEL = 100, 12  # centres; more numbers would hide the picture
MAX_DOTTED = 150  # earlier places of centres; more dots would blot out their trails
LETTERS_PER_INCH = 11  # of an axis label
GRID = 700  # queries along each side of the decision regions
MARGIN = 0.08  # around the rows and centres, as a share of their range
TINT = 0.3  # how much of its cluster's colour a region has
PANEL_INCHES = 2.8


def scatter(fit: Fit | KMeansModel, X: Any, *, ax: Axes | None = None) -> Axes:
    """Every row in its cluster's colour, with the centres marked and numbered.

    Up to three columns are drawn as they are, and more by two principal components. Given flat
    axes, three columns are projected too; given 3D axes, there are three components.
    """
    model = model_of(fit)
    source = open_rows(model, X)
    labels = labels_of(fit, source)
    solid = model.d == 3 if ax is None else getattr(ax, "name", None) == "3d"
    if solid and model.d < 3:
        raise ValueError(f"3D axes need at least 3 columns, but X has {model.d}")
    placement = placement_of(model, source, 3 if solid else 2)
    height = 2.8 if model.d == 1 else 4.8
    ax = axes_for(ax, (7, 6), projection="3d") if solid else axes_for(ax, (6.4, height))
    draw_rows(ax, placement.place_all(source), labels, model.k)
    draw_centers(ax, placement.place_centers(model.centers))
    name_axes(ax, placement.names)
    return ax


def boundaries(model: Fit | KMeansModel, X: Any = None, *, ax: Axes | None = None) -> Axes:
    """The region of the plane that goes to each centre, under the model's metric and scale.

    With X, its rows are drawn too, and set the range.
    """
    fit, model = model, model_of(model)
    if model.d != 2:
        raise ValueError(
            f"boundaries needs a model of 2 columns, but this has {model.d}. Use scatter instead"
        )
    centers = np.asarray(model.centers, np.float64)
    if X is None:
        low, high = range_of(model._metric.landmarks(centers), 3)
        ax = axes_for(ax)
    else:
        source = open_rows(model, X)
        placement = Placement(model, source)
        places, centers = placement.place_all(source), placement.place_centers(model.centers)
        low, high = range_of(np.vstack([places, centers]), 1)
        ax = axes_for(ax)
        draw_rows(ax, places, labels_of(fit, source), model.k)

    middles = low + (np.arange(GRID)[:, None] + 0.5) / GRID * (high - low)
    queries = np.stack(np.meshgrid(*middles.T), axis=-1).reshape(-1, 2)
    regions = model.predict(queries).reshape(GRID, GRID)
    image = (1 - TINT * (1 - colors(model.k)))[regions]
    image[1:][regions[1:] != regions[:-1]] = image[:, 1:][regions[:, 1:] != regions[:, :-1]] = 0.3
    draw_centers(ax, centers)
    ax.imshow(image, extent=(low[0], high[0], low[1], high[1]), origin="lower", aspect="auto")
    name_axes(ax, list(column_names(model.columns, model.d)))
    return ax


def steps(
    steps: Iterable[Step],
    X: Any,
    *,
    model: Fit | KMeansModel | None = None,
    panels: int = 5,
    ax: Any = None,
) -> Array:
    """The iterations that a callback gathered, as a row of panels with the centres' trails.

    Args:
        steps: as from `callback=steps.append`. Of several runs, the last is drawn.
        X: the rows.
        model: the fit or its model, if it has a `scale` or another metric than the Euclidean.
        panels: the most to draw. The first and last step are always among two or more.
        ax: axes to draw in, one for each panel.

    Returns:
        An array of the panels' axes.
    """
    run = last_run(list(steps))
    if model is None:
        model, X = model_at(run[0].centers, X)
    model = model_of(model)
    if (model.k, model.d) != run[0].centers.shape:
        raise ValueError(
            f"the steps have centres of shape {run[0].centers.shape}, unlike the model"
        )
    source = open_rows(model, X)
    placement = placement_of(model, source, 2)
    places = placement.place_all(source)
    trails = np.stack([placement.place_centers(step.centers) for step in run], axis=1)

    shown = spaced(len(run), whole_number("panels", panels, 1) if ax is None else np.size(ax))
    if ax is None:
        size = (PANEL_INCHES * len(shown) + 0.6, PANEL_INCHES + 0.6)
        ax = pyplot.figure(figsize=size, layout="constrained").subplots(1, len(shown))
    row = np.array([axes_for(panel) for panel in np.ravel(ax)])
    for panel, i in zip(row, shown, strict=False):
        draw_rows(panel, places, nearest(run[i].centers, source), model.k, smaller=True)
        draw_trails(panel, trails, i)
        panel.set_title(f"step {run[i].iteration}\ninertia {run[i].inertia:,.6g}", size="medium")
        name_axes(panel, placement.names)
        if panel is not row[0]:
            panel.sharex(row[0])
            panel.sharey(row[0])
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
            panel.yaxis.get_offset_text().set_visible(False)
    for panel in row[len(shown) :]:
        panel.set_axis_off()
    return row


def last_run(steps: list[Step]) -> list[Step]:
    if not steps or not all(isinstance(step, Step) for step in steps):
        raise ValueError(
            "steps must be a list of Step, with their centres (which fit.history lacks). "
            "Gather them with: steps = []; kf.kmeans(X, k, callback=steps.append)"
        )
    return steps[max((i for i, step in enumerate(steps) if step.iteration == 0), default=0) :]


def spaced(count: int, most: int) -> list[int]:
    """Positions from the first to the last, closest at the start, where centres move most."""
    most = min(count, most)
    if most == 1:
        return [count - 1]
    return [max(i, round(count ** (i / (most - 1))) - 1) for i in range(most)]


def range_of(places: Floats, margins: int) -> tuple[Floats, Floats]:
    low, high = places.min(axis=0), places.max(axis=0)
    width = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    return low - margins * MARGIN * width, high + margins * MARGIN * width


def draw_rows(ax: Any, places: Floats, labels: Labels, k: int, smaller: bool = False) -> None:
    random, palette, n = np.random.default_rng(0), colors(k), len(places)
    if places.shape[1] == 1:  # Heights at random keep equal values apart.
        places = np.column_stack([places, random.uniform(-1, 1, n)])
        ax.set_ylim(-2, 2)
    width = float(np.clip((14 if smaller else 22) / n**0.25, 1.5, 7))
    # A fair sample lies on top, so that no cluster hides another that it overlaps.
    top = random.choice(n, min(n, MIXED_ROWS), replace=False)
    if n > MIXED_ROWS:
        groups = Groups(labels, k).split(places)
        for j in sorted(range(k), key=lambda j: -len(groups[j])):
            ax.plot(*groups[j].T, "o", color=palette[j], ms=width, mew=0, zorder=1, rasterized=True)
    dots: dict[str, Any] = {"s": width**2, "c": palette[labels[top]], "linewidths": 0, "zorder": 2}
    ax.scatter(*places[top].T, **dots, **unshaded(ax), rasterized=n > MIXED_ROWS)


def draw_centers(ax: Any, centers: Floats, most_numbered: int = MAX_NUMBERED) -> None:
    k = len(centers)
    if centers.shape[1] == 1:
        centers = np.column_stack([centers, np.zeros(k)])
    marks: dict[str, Any] = {"s": np.clip(300 / k**0.5, 10, 90), "c": colors(k), "zorder": 11}
    marks["path_effects"] = [withStroke(linewidth=3.5 if k <= most_numbered else 0, foreground="w")]
    ax.scatter(*centers.T, **marks, **unshaded(ax), marker="X", edgecolors="black", linewidths=0.9)
    if k <= most_numbered:
        ax.add_artist(Numbers(ax, centers))


def draw_trails(ax: Axes, trails: Floats, last: int) -> None:
    """Trails are k x steps x dimensions. In one dimension, earlier places lie higher."""
    past = trails[:, : last + 1]
    if trails.shape[2] == 1:
        ax.set_ylim(-1.5, 4)
        heights = np.linspace(3.5 * last / max(1, trails.shape[1] - 1), 0, last + 1)
        past = np.dstack([past, np.broadcast_to(heights, past.shape[:2])])
    ax.add_collection(LineCollection(list(past), colors="black", linewidths=0.9, zorder=3))
    if trails[..., 0].size <= MAX_DOTTED:
        ax.plot(*past[:, :-1].reshape(-1, 2).T, "o", color="black", markersize=2.5, zorder=3)
    draw_centers(ax, trails[:, last], MAX_NUMBERED_IN_PANEL)


def unshaded(ax: Any) -> dict[str, Any]:
    """In three dimensions too, colours stay true and centres stay in front."""
    if ax.name != "3d":
        return {}
    ax.computed_zorder = False
    return {"depthshade": False}


def name_axes(ax: Any, names: list[str]) -> None:
    inches = ax.bbox.size / ax.figure.dpi
    if len(names) == 3:
        inches = np.full(3, 0.5 * inches.min())
        ax.set_box_aspect(None, zoom=0.8)  # Layout engines overlook the labels of 3D axes.
    for name, letter, length in zip(names, "xyz", inches, strict=False):
        axis = getattr(ax, f"{letter}axis")
        axis.set_label_text(fitted(name, max(22, int(length * LETTERS_PER_INCH)), 3), **PLAIN)
        # Few enough for numbers of six digits to fit side by side.
        axis.set_major_locator(MaxNLocator(max(3, int(length * 1.4)), steps=[1, 2, 2.5, 5, 10]))
        if len(names) == 3:
            axis.labelpad = 14 + 6 * axis.get_label_text().count("\n")
    if len(names) == 1:
        ax.set_yticks([])
