"""Pictures of where the rows and the centers lie."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import pyplot
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.types import Array, Centers, Data, Floats, Labels
from kmeans_fast._fit import Fit
from kmeans_fast._inputs.frames import expanded_names, is_frame
from kmeans_fast._inputs.identifiers import without_identifiers
from kmeans_fast._model import KMeansModel
from kmeans_fast._results.clustering import column_names
from kmeans_fast._rows.groups import Groups
from kmeans_fast.plot._canvas import PLAIN_TEXT, axes_for, colors, wrap_name
from kmeans_fast.plot._numbers import Numbers
from kmeans_fast.plot._rows import labels_of, model_of, nearest, open_rows, placement_of
from kmeans_fast.stop import Step

MIXED_ROWS = 8000  # Only so many are drawn in random order, which is 20 times slower per row.
MAX_NUMBERED, MAX_NUMBERED_IN_PANEL = 100, 12  # Numbering more centers would hide the picture.
MAX_DOTTED = 150  # With more earlier positions of centers, their dots would hide the paths.
LETTERS_PER_INCH = 11  # About this many letters of an axis label fit in an inch.
GRID = 700  # The decision regions are an image with this many pixels along each side.
MARGIN = 0.08  # This share of their range is left free around the rows and centers.
TINT = 0.3  # A region has this share of its cluster's color, and is otherwise white.
PANEL_INCHES = 2.8


def scatter(fit: Fit | KMeansModel, X: Data, *, ax: Axes | None = None) -> Axes:
    """Draw every row in its cluster's color, with the centers marked.

    One, two or three columns are drawn as they are. With more, the rows are projected on their
    first two principal components, as the metric sees them after any scaling. The centers are
    numbered if there are at most 100.

    Parameters
    ----------
    fit : Fit or KMeansModel
        The result of `kf.kmeans`, or its model.
    X : array-like, data frame, sparse matrix or Chunks of shape (n, d)
        The fitted rows, or new ones. A frame's columns are matched by name.
    ax : matplotlib.axes.Axes, optional
        The axes to draw in. By default, a new figure is made. On 2D axes, three columns are
        projected too. On 3D axes, wider rows are projected on three components.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Raises
    ------
    ValueError
        If X does not have the model's columns, or has fewer than three for 3D axes.
    TypeError
        If `fit` is neither a fit nor a model, or `ax` is not one Axes.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> X = [[0, 0], [0, 1], [9, 9], [9, 8]]
    >>> ax = kf.plot.scatter(kf.kmeans(X, 2, random_state=0), X)
    >>> ax.get_xlabel(), ax.get_ylabel()
    ('x0', 'x1')
    """
    model = model_of(fit)
    source = open_rows(model, X)
    labels = labels_of(fit, source)
    is_3d = model.d == 3 if ax is None else getattr(ax, "name", None) == "3d"
    if is_3d and model.d < 3:
        raise ValueError(f"3D axes need at least 3 columns, but X has {model.d}")
    placement = placement_of(model, source, 3 if is_3d else 2)
    height = 2.8 if model.d == 1 else 4.8
    ax = axes_for(ax, (7, 6), projection="3d") if is_3d else axes_for(ax, (6.4, height))
    draw_rows(ax, placement.place_all(source), labels, model.k)
    draw_centers(ax, placement.place_centers(model.centers))
    label_axes(ax, placement.names)
    return ax


def boundaries(model: Fit | KMeansModel, X: Data | None = None, *, ax: Axes | None = None) -> Axes:
    """Draw the region of the plane that is closest to each center.

    The regions follow the model's metric and scale.

    Parameters
    ----------
    model : Fit or KMeansModel
        A model of two columns, or a fit that has one.
    X : array-like, data frame, sparse matrix or Chunks of shape (n, 2), optional
        The fitted rows, or new ones. A frame's columns are matched by name. If given, the rows
        are drawn too, and the picture covers them as well as the centers.
    ax : matplotlib.axes.Axes, optional
        The axes to draw in. By default, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Raises
    ------
    ValueError
        If the model does not have two columns, or X does not have the model's.
    TypeError
        If `model` is neither a fit nor a model, or `ax` is not one Axes.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> model = kf.KMeansModel([[0, 0], [4, 1], [1, 5]], columns=["width", "height"])
    >>> kf.plot.boundaries(model).get_xlabel()
    'width'
    """
    fit, model = model, model_of(model)
    if model.d != 2:
        raise ValueError(
            f"boundaries needs a model of 2 columns, but this has {model.d}. Use scatter instead"
        )
    centers = np.asarray(model.centers, np.float64)
    if X is None:
        low, high = padded_range(model._metric.landmarks(centers), 3)
        ax = axes_for(ax)
    else:
        source = open_rows(model, X)
        placement = placement_of(model, source, 2)
        places, centers = placement.place_all(source), placement.place_centers(model.centers)
        low, high = padded_range(np.vstack([places, centers]), 1)
        ax = axes_for(ax)
        draw_rows(ax, places, labels_of(fit, source), model.k)

    middles = low + (np.arange(GRID)[:, None] + 0.5) / GRID * (high - low)
    queries = np.stack(np.meshgrid(*middles.T), axis=-1).reshape(-1, 2)
    regions = model.predict(queries).reshape(GRID, GRID)
    image = (1 - TINT * (1 - colors(model.k)))[regions]
    # A pixel whose neighbor lies in another region is part of a dark border.
    image[1:][regions[1:] != regions[:-1]] = image[:, 1:][regions[:, 1:] != regions[:, :-1]] = 0.3
    draw_centers(ax, centers)
    ax.imshow(image, extent=(low[0], high[0], low[1], high[1]), origin="lower", aspect="auto")
    label_axes(ax, list(column_names(model.columns, model.d)))
    return ax


def steps(
    steps: Iterable[Step],
    X: Data,
    *,
    model: Fit | KMeansModel | None = None,
    panels: int = 5,
    ax: Axes | Sequence[Axes] | Array | None = None,
) -> Array:
    """Draw the iterations of a run as a row of panels, with the paths that the centers took.

    Rows of more than two columns are projected on their first two principal components.

    Parameters
    ----------
    steps : iterable of Step
        The steps, as gathered by ``callback=steps.append``. Of several runs, the last is drawn.
    X : array-like, data frame, sparse matrix or Chunks of shape (n, d)
        The fitted rows, or new ones. A frame's columns are matched by name.
    model : Fit or KMeansModel, optional
        The fit or its model. A step holds only centers, so pass this if the fit has a `scale`, or
        a metric other than the Euclidean.
    panels : int, default=5
        The most panels to draw. The last step is always shown, and with two or more panels, so is
        the first.
    ax : sequence of matplotlib.axes.Axes, optional
        The axes to draw in. Their number then replaces `panels`. By default, a new figure is made.

    Returns
    -------
    ndarray of matplotlib.axes.Axes
        The axes of the panels.

    Raises
    ------
    ValueError
        If `steps` is empty or holds anything but steps, or if their centers do not match `model`
        or the columns of X.
    TypeError
        If `model` is neither a fit nor a model, or `ax` holds anything but axes.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> steps = []
    >>> fit = kf.kmeans(range(10), 2, init=[0, 1], callback=steps.append)
    >>> len(kf.plot.steps(steps, range(10), panels=3))
    3
    """
    run = last_run(list(steps))
    if model is None:
        model, X = model_from_centers(run[0].centers, X)
    model = model_of(model)
    if (model.k, model.d) != run[0].centers.shape:
        raise ValueError(
            f"the steps have centres of shape {run[0].centers.shape}, unlike the model"
        )
    source = open_rows(model, X)
    placement = placement_of(model, source, 2)
    places = placement.place_all(source)
    paths = np.stack([placement.place_centers(step.centers) for step in run], axis=1)

    count = whole_number("panels", panels, 1) if ax is None else np.asarray(ax).size
    shown = spaced(len(run), count)
    if ax is None:
        size = (PANEL_INCHES * len(shown) + 0.6, PANEL_INCHES + 0.6)
        ax = pyplot.figure(figsize=size, layout="constrained").subplots(1, len(shown))
    row = np.array([axes_for(panel) for panel in np.asarray(ax).flat])
    for panel, i in zip(row, shown, strict=False):
        draw_rows(panel, places, nearest(run[i].centers, source), model.k, smaller=True)
        draw_paths(panel, paths, i)
        panel.set_title(f"step {run[i].iteration}\ninertia {run[i].inertia:,.6g}", size="medium")
        label_axes(panel, placement.names)
        if panel is not row[0]:
            panel.sharex(row[0])
            panel.sharey(row[0])
            panel.set_ylabel("")
            panel.tick_params(labelleft=False)
            panel.yaxis.get_offset_text().set_visible(False)
    for panel in row[len(shown) :]:
        panel.set_axis_off()
    return row


def model_from_centers(centers: Centers, X: Any) -> tuple[KMeansModel, Any]:
    """Return a model of bare centers, and the columns of X that a fit of that width has used."""
    if is_frame(X) and len(expanded_names(X)) != centers.shape[1]:
        X = without_identifiers(X, quiet=True).X
    names = expanded_names(X) if is_frame(X) else ()
    return KMeansModel(centers, columns=names if len(names) == centers.shape[1] else None), X


def last_run(steps: list[Step]) -> list[Step]:
    """Return the steps from the last start onwards."""
    if not steps or not all(isinstance(step, Step) for step in steps):
        raise ValueError(
            "steps must be a list of Step, with their centres (which fit.history lacks). "
            "Gather them with: steps = []; kf.kmeans(X, k, callback=steps.append)"
        )
    return steps[max((i for i, step in enumerate(steps) if step.iteration == 0), default=0) :]


def spaced(count: int, most: int) -> list[int]:
    """Choose up to `most` of `count` steps, densest at the start, where centers move most."""
    most = min(count, most)
    if most == 1:
        return [count - 1]
    return [max(i, round(count ** (i / (most - 1))) - 1) for i in range(most)]


def padded_range(places: Floats, margins: int) -> tuple[Floats, Floats]:
    """Return the two corners of a box around the places, with some margins."""
    low, high = places.min(axis=0), places.max(axis=0)
    width = np.where(high > low, high - low, np.maximum(np.abs(high), 1))
    return low - margins * MARGIN * width, high + margins * MARGIN * width


def draw_rows(ax: Any, places: Floats, labels: Labels, k: int, smaller: bool = False) -> None:
    """Draw each row as a dot in its cluster's color. The more rows, the smaller the dots."""
    random, palette, n = np.random.default_rng(0), colors(k), len(places)
    if places.shape[1] == 1:  # Random heights keep equal values apart.
        places = np.column_stack([places, random.uniform(-1, 1, n)])
        ax.set_ylim(-2, 2)
    width = float(np.clip((14 if smaller else 22) / n**0.25, 1.5, 7))
    # A random sample lies on top, so that no cluster hides another that it overlaps.
    top = random.choice(n, min(n, MIXED_ROWS), replace=False)
    if n > MIXED_ROWS:
        groups = Groups(labels, k).split(places)
        for j in sorted(range(k), key=lambda j: -len(groups[j])):
            ax.plot(*groups[j].T, "o", color=palette[j], ms=width, mew=0, zorder=1, rasterized=True)
    dots: dict[str, Any] = {"s": width**2, "c": palette[labels[top]], "linewidths": 0, "zorder": 2}
    ax.scatter(*places[top].T, **dots, **flat_shading(ax), rasterized=n > MIXED_ROWS)


def draw_centers(ax: Any, centers: Floats, max_numbered: int = MAX_NUMBERED) -> None:
    k = len(centers)
    if centers.shape[1] == 1:
        centers = np.column_stack([centers, np.zeros(k)])
    marks: dict[str, Any] = {"s": np.clip(300 / k**0.5, 10, 90), "c": colors(k), "zorder": 11}
    marks |= {"marker": "X", "edgecolors": "black", "linewidths": 0.9}
    halo = withStroke(linewidth=3.5 if k <= max_numbered else 0, foreground="w")
    ax.scatter(*centers.T, **marks, **flat_shading(ax), path_effects=[halo])
    if k <= max_numbered:
        ax.add_artist(Numbers(ax, centers))


def draw_paths(ax: Axes, paths: Floats, last: int) -> None:
    """Draw the centers' paths up to step `last`. `paths` is k x steps x dimensions.

    In one dimension, earlier positions are drawn higher up.
    """
    past = paths[:, : last + 1]
    if paths.shape[2] == 1:
        ax.set_ylim(-1.5, 4)
        heights = np.linspace(3.5 * last / max(1, paths.shape[1] - 1), 0, last + 1)
        past = np.dstack([past, np.broadcast_to(heights, past.shape[:2])])
    ax.add_collection(LineCollection(list(past), colors="black", linewidths=0.9, zorder=3))
    if paths[..., 0].size <= MAX_DOTTED:
        ax.plot(*past[:, :-1].reshape(-1, 2).T, "o", color="black", markersize=2.5, zorder=3)
    draw_centers(ax, paths[:, last], MAX_NUMBERED_IN_PANEL)


def flat_shading(ax: Any) -> dict[str, Any]:
    """Keep the centers in front on 3D axes, and return the options that keep colors true."""
    if ax.name != "3d":
        return {}
    ax.computed_zorder = False
    return {"depthshade": False}


def label_axes(ax: Any, names: list[str]) -> None:
    """Label one, two or three axes with these names, and space their ticks to fit."""
    inches = ax.bbox.size / ax.figure.dpi
    if len(names) == 3:
        inches = np.full(3, 0.5 * inches.min())
        ax.set_box_aspect(None, zoom=0.8)  # Layout engines overlook the labels of 3D axes.
    for name, letter, length in zip(names, "xyz", inches, strict=False):
        axis = getattr(ax, f"{letter}axis")
        text = wrap_name(name, max(22, int(length * LETTERS_PER_INCH)), 3)
        axis.set_label_text(text, **PLAIN_TEXT)
        # The ticks are few enough for numbers of six digits to fit side by side.
        axis.set_major_locator(MaxNLocator(max(3, int(length * 1.4)), steps=[1, 2, 2.5, 5, 10]))
        if len(names) == 3:
            axis.labelpad = 14 + 6 * text.count("\n")
    if len(names) == 1:
        ax.set_yticks([])
