"""The steps that prepare a source for a fit or a score: its scale, its weights and its checks."""

from math import frexp
from typing import Any

from kmeans_fast._base.errors import one_of
from kmeans_fast._inputs.arrays import MIN_SPREAD
from kmeans_fast._inputs.options import read_scale
from kmeans_fast._metrics import make_metric
from kmeans_fast._sources.source import Source
from kmeans_fast._sources.standard_scale import standard_scale
from kmeans_fast._sources.validation import Ranges

HEAVY_WEIGHT = 2.0**10  # With lighter rows, costs overflow hardly sooner than without weights.
MAX_COST_EXPONENT = 1000  # A total cost of 2 to this power leaves float64 some room.
SAMPLED_ELEMENTS = 8192  # A sample of this size shows that a large X is fit to be clustered.
MIN_SAMPLE_STEP = 16  # If the sample would have more than one row in so many, all are checked.


def with_scale(source: Source, metric: Any, scale: Any) -> Source:
    """Return the source under the `metric` option with the `scale` option applied to it."""
    if isinstance(scale, str):
        one_of("scale", scale, ("standard",))
        scale = standard_scale(source)
    if scale is None:
        return source
    return source.replace(metric=make_metric(metric, read_scale(scale, source.d, source.columns)))


def with_room_for_costs(source: Source, heaviest: float) -> Source:
    """Lower the weights if the cost of some clustering, however poor, could overflow.

    Dividing by a power of two changes no other bit of a result.
    """
    if heaviest <= HEAVY_WEIGHT:
        return source
    ranges = source.validate()
    reach = 2 * max(-ranges.least.min(), ranges.greatest.max())
    exponent = frexp(heaviest * source.n * source.d)[1] + 2 * frexp(reach)[1] - MAX_COST_EXPONENT
    if exponent <= 0:
        return source
    factor = 2.0**exponent
    return source.replace(weights=source.weights / factor, weight_unit=source.weight_unit * factor)


def check_count(k: int, n: int) -> None:
    if k > n:
        raise ValueError(f"k is {k}, but X has only {n} rows")
    if k >= 2**31:
        raise ValueError(f"k must be under 2**31, not {k}")


def check_for_fitting(source: Source, *, labels_first: bool = False) -> None:
    """Refuse rows that cannot be clustered.

    `labels_first` promises that nothing reads all the rows before they are labelled, unless it
    validates them itself. Labelling finds any bad value, so a look at a sample is then enough.
    """
    metric, rows = source.metric, source.whole
    step = 0 if rows is None else rows.n * rows.row_size // SAMPLED_ELEMENTS
    if labels_first and rows is not None and step > MIN_SAMPLE_STEP:
        sampled = Ranges.if_usable(rows.take(slice(None, None, step)), metric)
        if sampled and sampled.spread >= MIN_SPREAD:
            return
    ranges = source.validate()
    metric.check_spread(ranges.spread)
    if ranges.n_effective == 0:
        raise ValueError(f"no row can move a centre: {metric.weightless}")
