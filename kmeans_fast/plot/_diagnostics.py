"""Pictures of how a run went, of how well its clusters hold, and of which k is best."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FuncFormatter, Locator, MaxNLocator

from kmeans_fast import scores
from kmeans_fast._base.errors import whole_number
from kmeans_fast._base.table import Table
from kmeans_fast._base.types import Data, Floats
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel
from kmeans_fast._rows.groups import Groups
from kmeans_fast.plot._canvas import axes_for, colors
from kmeans_fast.plot._rows import labels_of, model_of, open_rows, sample_indices

MAX_MARKED_STEPS, MAX_MARKED_KS = 40, 60  # More markers than these would run together.
BAND_INCHES, MAX_INCHES = 0.19, 10  # These are a silhouette plot's height per cluster and in all.
MIN_SAMPLED = 5  # A cluster gives at least this many rows, so that a small one still shows.
TITLES = {
    "elbow": "elbow (higher is sharper)",
    "silhouette": "silhouette (higher is better)",
    "calinski_harabasz": "Calinski-Harabasz (higher is better)",
    "davies_bouldin": "Davies-Bouldin (lower is better)",
    "gap": "gap (higher is better)",
}


def convergence(fit: Fit, *, ax: Axes | None = None) -> Axes:
    """Draw the inertia at each iteration of a fit.

    A logarithmic axis on the right shows the largest shift of a center and the relative change of
    the inertia, leaving out zeros. You can read a tolerance for `kf.stop.Shift` or
    `kf.stop.InertiaChange` from them.

    Parameters
    ----------
    fit : Fit
        The result of `kf.kmeans`. A model will not do, since it has no history.
    ax : matplotlib.axes.Axes, optional
        The axes to draw in. By default, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes of the inertia.

    Raises
    ------
    TypeError
        If `fit` is not a fit, or `ax` is not one Axes.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> ax = kf.plot.convergence(kf.kmeans(range(10), 2, init=[0, 1]))
    >>> ax.get_xlabel()
    'iteration (stopped: unchanged)'
    """
    if not isinstance(fit, Fit):
        raise TypeError(f"expected a fit from kmeans, with its history, not {type(fit).__name__}")
    iteration, inertia, shift, _ = np.array(fit.history, np.float64).T
    change = np.abs(np.diff(inertia)) / np.where(inertia[:-1] > 0, inertia[:-1], np.inf)
    marked = fit.n_iter <= MAX_MARKED_STEPS

    ax = axes_for(ax)
    lines = ax.plot(iteration, inertia, "ko-" if marked else "k-", ms=4, label="inertia")
    ax.set(xlabel=f"iteration (stopped: {fit.stop_reason})", ylabel="inertia")
    ax.xaxis.set_major_locator(MaxNLocator("auto", integer=True, min_n_ticks=1))
    right = ax.twinx()
    right.set(yscale="log", ylabel="shift and change")
    for values, name, color, style in [
        (shift[1:], "largest shift", "darkgoldenrod", "s--" if marked else "--"),
        (change, "relative change of inertia", "slategray", "^:" if marked else ":"),
    ]:
        shown = values > 0
        lines += right.plot(iteration[1:][shown], values[shown], style, c=color, ms=4, label=name)
    legend: dict[str, Any] = {"fontsize": "small", "frameon": False, "columnspacing": 1}
    # The padding keeps the legend above the offset that the y axis may print.
    legend |= {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "borderaxespad": 1.2}
    ax.legend(handles=lines, ncols=3 if ax.bbox.width > 3.5 * ax.figure.dpi else 1, **legend)
    return ax


def silhouette(
    fit: Fit | KMeansModel, X: Data, *, sample_size: int | None = 10_000, ax: Axes | None = None
) -> Axes:
    """Draw each row's silhouette, as one band for each cluster, with the mean dashed.

    Distances use the fit's metric and scale. A row near 0 lies between two clusters; see
    `kf.scores.silhouette_samples`.

    Parameters
    ----------
    fit : Fit or KMeansModel
        The result of `kf.kmeans`, or its model.
    X : array-like, data frame, sparse matrix or Chunks of shape (n, d)
        The fitted rows, or new ones. A frame's columns are matched by name.
    sample_size : int or None, default=10000
        If X has more rows than this, about this many are drawn, from each cluster in proportion.
        None draws them all, in time that grows with the square of their number.
    ax : matplotlib.axes.Axes, optional
        The axes to draw in. By default, a new figure is made.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Raises
    ------
    ValueError
        If X does not have the model's columns, or if its rows fall in fewer than two clusters, or
        each in its own.
    TypeError
        If `fit` is neither a fit nor a model, or `ax` is not one Axes.

    Examples
    --------
    >>> import kmeans_fast as kf
    >>> X = [[0, 0], [0, 1], [9, 9], [9, 8]]
    >>> kf.plot.silhouette(kf.kmeans(X, 2, random_state=0), X).get_xlabel()
    'silhouette (mean 0.92)'
    """
    model = model_of(fit)
    source = open_rows(model, X)
    labels, n = labels_of(fit, source), source.n
    share = 1 if sample_size is None else whole_number("sample_size", sample_size, 2) / n
    members = Groups(labels, model.k).split(np.arange(n))
    drawn = [m[sample_indices(len(m), max(MIN_SAMPLED, round(share * len(m))))] for m in members]
    rows = np.sort(np.concatenate(drawn))
    values = scores.silhouette_samples(
        source.take(rows).data, labels[rows], metric=model.metric, scale=model.scale
    )
    bands = Groups(labels[rows], model.k).split(values)
    mean = sum(band.mean() * len(m) for band, m in zip(bands, members, strict=True) if len(m)) / n

    ax = axes_for(ax, (6.4, min(MAX_INCHES, max(4.8, 1 + BAND_INCHES * model.k))))
    average = len(rows) / model.k
    # A small cluster gets a taller slot than its band, so that its number has room.
    slots = np.maximum([len(band) for band in bands], 0.8 * average) + 0.1 * average
    middles = slots.cumsum() - slots / 2
    for band, middle, color in zip(bands, middles, colors(model.k), strict=True):
        edges = middle + np.arange(len(band) + 1) - len(band) / 2
        widths = np.repeat(np.sort(band)[::-1], 2)
        ax.fill_betweenx(edges.repeat(2)[1:-1], widths, color=color, linewidth=0.6)
    ax.axvline(0, color="0.6", linewidth=0.8)
    ax.axvline(mean, color="black", linestyle="--", linewidth=1)
    sampled = f", from {len(rows):,} of {n:,} rows" if len(rows) < n else ""
    ax.set(xlim=(min(values.min(), 0) - 0.05, 1), ylim=(slots.sum(), 0), ylabel="cluster")
    ax.set_xlabel(f"silhouette (mean {mean:.2f}{sampled})")
    ax.yaxis.set_major_locator(SpacedLocator(middles))
    ax.yaxis.set_major_formatter(FuncFormatter(lambda y, _: str(np.abs(middles - y).argmin())))
    return ax


class SpacedLocator(Locator):
    """A locator that puts ticks at given rising positions, where their labels have room."""

    def __init__(self, positions: Floats) -> None:
        self.positions = positions

    def __call__(self) -> list[float]:
        axis: Any = self.axis
        # The axis counts two lines of text for each tick, and one is enough.
        min_gap = np.ptp(axis.get_view_interval()) / max(1, 2 * axis.get_tick_space())
        ticks = [self.positions[0]]
        for position in self.positions:
            if position - ticks[-1] >= min_gap:
                ticks.append(position)
        return ticks


def draw_choice(table: Table, index: str, best_k: int, at_edge: bool, ax: Axes | None) -> Axes:
    """Draw the index by k, with the inertia on a second axis and the best k marked."""
    ax = axes_for(ax)
    ks, values, inertias = table["k"], table[index], table["inertia"]
    marker = "o" if len(ks) <= MAX_MARKED_KS else ""
    ax.plot(ks, values, color="black", marker=marker, markersize=4)
    if "gap_error" in table:
        errors = table["gap_error"]
        ax.fill_between(ks, values - errors, values + errors, color="black", alpha=0.15, lw=0)
    ax.axvline(best_k, color="crimson", linestyle=":", zorder=1)
    ax.set(xlabel="k", ylabel=TITLES[index], title=choice_title(table, best_k, at_edge))
    locator = MaxNLocator("auto", steps=[1, 2, 5, 10], integer=True, min_n_ticks=1)
    ax.xaxis.set_major_locator(locator)

    right = ax.twinx()
    right.plot(ks, inertias, color="steelblue", linestyle="--", marker=marker, markersize=3)
    right.set_ylabel("inertia (dashed)", color="steelblue")
    right.tick_params(axis="y", which="both", colors="steelblue")
    # The first few k would otherwise flatten all that follows.
    if 0 < 10 * np.min(inertias) < np.max(inertias):
        right.set_yscale("log")
    return ax


def choice_title(table: Table, best_k: int, at_edge: bool) -> str:
    best, ks = f"best k = {best_k}", table["k"]
    if at_edge:
        return f"{best} ({'edge of range' if best_k in (2, ks[0], ks[-1]) else 'or larger'})"
    # At an inertia of 0 the index may be infinite and draw no point, so the title explains it.
    return f"{best} (inertia 0)" if table["inertia"][ks == best_k][0] == 0 else best
