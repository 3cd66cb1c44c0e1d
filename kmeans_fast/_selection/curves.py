"""The indices that score a k from the whole curve of the inertia: the elbow and the gap."""

from collections.abc import Sequence
from math import inf, log, nan

import numpy as np

from kmeans_fast._base.types import Floats
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.rules import SMALL_GAIN, SmallGain
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._rows.base import Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._scores.indices import weight_of_one_row
from kmeans_fast._scores.silhouette import shuffled_rows
from kmeans_fast._search.problem import with_weight
from kmeans_fast._search.starts import STARTS
from kmeans_fast._selection.sweep import Sweep
from kmeans_fast._sources.array import ArraySource

LOOK_AHEAD = 3  # An elbow is compared with this many later gains, as one may be small by chance.
# A reference is a set of uniform random rows, with which the gap statistic compares X.
N_REFERENCES = 10  # More would steady the gap's standard error, but each costs a sweep.
# With fewer rows than these, a reference's clusters fit noise, which counts against large k.
MIN_REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER = 3000, 50
MAX_REFERENCE_ITERATIONS = 100
# Gaps within this many standard errors count as equal. With 1, a gap often wins by chance.
GAP_ERRORS = 2

Column = dict[int, float]  # A column maps each k to a value.


def with_neighbors(ks: Sequence[int], n: int) -> list[int]:
    """Return `ks` with one k before them and a few after, which the elbows at the ends need."""
    first_step, last_step = (ks[1] - ks[0], ks[-1] - ks[-2]) if len(ks) > 1 else (1, 1)
    before, step = ks[0] - min(first_step, 1 + ks[0] // 10), min(last_step, 1 + ks[-1] // 10)
    after = range(ks[-1] + step, min(n, ks[-1] + LOOK_AHEAD * step) + 1, step)
    return sorted({max(before, 1), *ks, *after})


def elbows(inertias: Column) -> Column:
    """Return what the step to each k gains, divided by the most that one of the next few gains.

    A gain is the fall in the logarithm of the inertia, for each center added.
    """
    ks = sorted(inertias)
    with np.errstate(divide="ignore", invalid="ignore"):
        gains = np.maximum(-np.diff(np.log([inertias[k] for k in ks])), 0) / np.diff(ks)
    found = dict.fromkeys(ks, nan)
    for i, k in enumerate(ks[1:]):
        later = gains[i + 1 : i + 1 + LOOK_AHEAD]
        if inertias[k] == 0:
            found[k] = inf
        elif len(later := later[np.isfinite(later)]):
            # A gain under SMALL_GAIN is noise, since a run may stop with that much left to gain.
            found[k] = float(gains[i] / max(later.max(), SMALL_GAIN))
    return found


def gaps(sweep: Sweep, inertias: Column) -> tuple[Column, Column]:
    """Return the gap statistic (Tibshirani, Walther and Hastie, 2001), and its standard error.

    It is how far the logarithm of the mean cost lies below that of rows without clusters.
    """
    source, random, ks = sweep.source, sweep.random, sorted(inertias)
    size = max(MIN_REFERENCE_ROWS, REFERENCE_ROWS_PER_CLUSTER * ks[-1])
    sample = source.take(np.sort(shuffled_rows(source.n, sweep.weights, random).rows[:size]))
    middle, sides = bounding_box(sample, source.metric)
    plan, metric = Plan([SmallGain()], MAX_REFERENCE_ITERATIONS, sweep.plan.clock), source.metric
    logs = np.empty((N_REFERENCES, len(ks)))
    for row in logs:
        points = middle + (random.random((sample.n, len(sides))) - 0.5) @ sides
        rows = ArraySource(DenseRows(metric.unscaled(points), None, source.resources), metric)
        fits = Sweep(rows, None, STARTS["k-means++"], plan, random).fits(ks)
        costs = {fit.k: fit.inertia / sample.n for fit in fits}
        row[:] = [log(costs[k]) if costs.get(k) else nan for k in ks]
    weight = source.n if sweep.weights is None else sweep.weights.sum() / weight_of_one_row(source)
    with np.errstate(divide="ignore"):
        found = logs.mean(axis=0) - np.log([inertias[k] / weight for k in ks])
    errors = logs.std(axis=0) * np.sqrt(1 + 1 / N_REFERENCES)
    # A perfect fit is best, even where the rows are all alike and their box is a point.
    perfect = np.array([inertias[k] == 0 for k in ks])
    found[perfect], errors[perfect] = inf, 0
    return dict(zip(ks, found, strict=True)), dict(zip(ks, errors, strict=True))


def bounding_box(rows: Rows, metric: BaseMetric) -> tuple[Floats, Floats]:
    """Return the middle of a box around the rows, and its sides as vectors.

    The sides follow the principal axes. Otherwise one slanting cluster would look like several.
    """
    points = metric.points(with_weight(rows, metric).dense())
    mean = points.mean(axis=0)
    points = points - mean
    axes = np.linalg.svd(points, full_matrices=False)[2]
    along = points @ axes.T
    least, greatest = along.min(axis=0), along.max(axis=0)
    return mean + (least + greatest) / 2 @ axes, (greatest - least)[:, None] * axes


def first_close_to_best(found: Floats, errors: Floats) -> int:
    """Return the position of the first gap that is about as high as the highest.

    This is the rule of Dudoit and Fridlyand (2002). Taking the first local peak instead would miss
    clusters within clusters.
    """
    best = np.nanargmax(found)
    return int(np.argmax(found >= found[best] - GAP_ERRORS * errors[best]))
