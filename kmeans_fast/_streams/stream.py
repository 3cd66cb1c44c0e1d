"""Centers that follow a stream of batches, in whatever order its rows come.

Each center is a running mean of its rows. That alone cannot follow a sorted stream, whose first
cluster would keep most of the centers. But a row far from every center may be an outlier just as
well as the start of a new cluster. So such rows wait in candidates, which gather evidence over
batches. A candidate gets a center once that saves more inertia, on the rows seen so far, than
merging two other clusters adds.
"""

from math import frexp, inf, ldexp, log
from typing import Any, cast

import numpy as np

from kmeans_fast._base.pickling import State
from kmeans_fast._base.types import Array, Centers, Floats, Indices, Labels, Random, frozen
from kmeans_fast._inputs.arrays import center_type
from kmeans_fast._inputs.weights import ORDINARY, rescaled
from kmeans_fast._metrics import make_metric
from kmeans_fast._metrics.base import BaseMetric
from kmeans_fast._metrics.compiled import MeanMetric
from kmeans_fast._native.accumulator import Accumulator, DenseAccumulator
from kmeans_fast._native.sparse_accumulator import SparseAccumulator
from kmeans_fast._rows.base import Resources, Rows
from kmeans_fast._rows.dense import DenseRows
from kmeans_fast._search.mini_batch import RunningMeans
from kmeans_fast._sources.array import ArraySource
from kmeans_fast._streams.candidates import SLOTS, Candidates, absorbed, draw_seeds, row_weights
from kmeans_fast._streams.promotion import promoted
from kmeans_fast._streams.reassignment import reassign_starved
from kmeans_fast._streams.running_scale import RunningScale

# A row counts in proportion to this power of its place in the stream, since early rows met poor
# centers. A higher power forgets the start sooner, but averages fewer rows.
RECENCY = 1
# A row is far if it costs this many times the usual cost. In 20 columns, a new cluster that is 8
# deviations away costs 4 times the usual, and few ordinary rows cost 3 times.
FAR = 3.0
# Far rows are sought in a batch that costs this many times the usual. A sum of m squares has
# a relative variance of 2 / m, so the factor is raised by that share for a batch of m numbers.
SURPRISE = 2.0
# They are also sought if the batch's chi-squared statistic is this many standard deviations over
# that of a shuffled stream, and is over `MIN_SKEW` for each row, which moving centers seldom cause.
SKEW_DEVIATIONS, MIN_SKEW = 4.0, 0.5
USUAL_ROWS = 200  # The usual cost averages about this many rows, so that a bad estimate heals.
# However far away they lie, fewer than `MIN_ROWS` rows are outliers and get no center, unless
# they weigh `MIN_SHARE` of an average cluster, as they do early in a stream.
MIN_ROWS, MIN_SHARE = 2.5, 0.05
MAX_DRAG = 0.01  # An outlier joins a cluster only if that adds under this share to the usual cost.
# An outlier loses its center if it costs, at the heaviest center, this many times as much as any
# other cluster's center. A closer one may be the end of a heavy tail, which will bring more rows.
APART = 25.0
REVIEW_GROWTH = 1.5  # There is a review each time that the total weight grows by this factor.
RETRY_GROWTH = 1.02  # A review that lacked the rows for a split is repeated after this growth.
MAX_INERTIA = 1e300  # Past this, the unit of weight is raised, so that no sum overflows.
STALE_SCALE = 2.0  # Once a divisor changes by this factor, the usual cost must be learnt again.
NUMBERS = ("reassignment_ratio", "weight_unit", "n_rows", "usual_cost", "reviewed", "has_large")


class Stream:
    """All that has been learnt from the batches so far. Its size does not grow with their number.

    Attributes
    ----------
    means
        The running means, which label each batch.
    centers
        The answer so far: the running means, with the large candidates counted in.
    weights
        The total weight of each cluster, without decay.
    weight_unit
        A power of two. Every weight that the stream keeps has been divided by it.
    n_rows
        The number of rows so far that had weight.
    usual_cost
        What an ordinary row costs for each unit of weight, or 0 until that is known.
    reviewed
        The total weight at the last review.
    has_large
        Whether any candidate is counted in `centers`.
    running_scale
        The estimate for `scale="standard"`, or None if the scale is fixed.
    is_sample
        Whether the batches are random draws from rows whose inertia is the goal. Outliers then
        deserve centers as any other rows do.
    """

    def __init__(
        self, centers: Centers, metric: BaseMetric, random: Random, reassignment_ratio: float
    ) -> None:
        self.centers, self.means = centers, RunningMeans(centers)
        self.metric, self.random = cast(MeanMetric, metric), random
        self.reassignment_ratio = reassignment_ratio
        self.weights, self.weight_unit = np.zeros(len(centers)), 1.0
        self.candidates, self.has_large = Candidates.none(centers), False
        self.n_rows = self.usual_cost = self.reviewed = 0.0
        self.running_scale: RunningScale | None = None
        self.is_sample = False

    @property
    def total_weight(self) -> float:
        return float(self.weights.sum())

    # The step

    def learn_from(self, source: ArraySource) -> None:
        """Take a step on a user's batch, which may also change the scale or the centers' type.

        A batch with a bad value is refused before anything changes.
        """
        if self.running_scale is not None:
            self.follow_scale(source, self.running_scale)
        # Centers in float32 might round float64 rows, or overflow on them.
        if (dtype := center_type(source.dtype)).itemsize > self.centers.itemsize:
            source.validate()
            self.convert(self.metric, dtype)
        source.explaining(self.learn, source.whole)

    def learn(self, batch: Rows) -> float:
        """Take a step, and return the batch's inertia before it. It may raise `OutOfRange`."""
        metric = self.metric
        labels = metric.checked(batch, metric.label, batch, self.means.centers)
        batch = self.in_own_unit(batch)
        weight, n_rows = self.weigh(batch)
        if not weight:
            return 0.0
        seen, sums = self.total_weight, metric.accumulate(batch, self.means.centers, labels)
        if max(sums.max_row_cost, self.usual_cost) > MAX_INERTIA / (seen + weight):
            batch = self.raise_unit(batch, seen + weight)
            weight, n_rows = self.weigh(batch)
            seen, sums = self.total_weight, metric.accumulate(batch, self.means.centers, labels)
        inertia = sums.inertia * self.weight_unit
        self.n_rows += n_rows
        may_move = bool(self.reassignment_ratio) and len(self.weights) > 1
        if may_move and seen and not self.weights.all() and self.fill_unused(batch, labels, sums):
            labels = metric.label(batch, self.means.centers)
            sums = metric.accumulate(batch, self.means.centers, labels)

        cost, decay = sums.inertia / weight, (seen / (seen + weight)) ** RECENCY
        if not seen:
            self.usual_cost = self.first_usual_cost(batch, labels)
        if may_move and self.needs_candidates(batch, sums, cost, weight, seen):
            cost = self.add_with_candidates(batch, labels, decay)
        else:
            self.add(batch, sums, decay)
            cost = cost if seen else self.usual_cost
        past = min(seen, USUAL_ROWS * (seen + weight) / self.n_rows)
        self.usual_cost += (cost - self.usual_cost) * (weight / (past + weight))
        if may_move and seen > REVIEW_GROWTH * self.reviewed:
            self.review(batch)
        self.publish(batch.resources)
        return inertia

    def needs_candidates(
        self, batch: Rows, sums: Accumulator, cost: float, weight: float, seen: float
    ) -> bool:
        """Say whether the batch has far rows that are worth the time to set them apart.

        They are if the batch costs far more than usual. But a stream that is sorted by a column
        brings each new cluster a few rows at a time, so that no batch does. Pearson's chi-squared
        test tells such a stream: a batch is not spread over the clusters as the earlier rows were.
        """
        usual, farthest, n = self.usual_cost, float(sums.max_row_cost), batch.n
        if cost > SURPRISE * (1 + 2 / (n * batch.d)) * usual:
            return farthest > FAR * usual and bool(seen or (usual and not self.is_sample))
        # The largest cost of n Gaussian rows grows by the second term, and is not worth a test.
        if self.is_sample or not seen or farthest <= (FAR + 2 * log(n) / batch.d) * usual:
            return False
        gained, k = sums.weights, len(self.weights)
        ratios = gained / (self.weights + seen / self.n_rows)
        skew = float(ratios.dot(gained)) / weight * seen / weight - 1
        noise = (k + SKEW_DEVIATIONS * (2 * k) ** 0.5) * (1 + weight / seen)
        if skew <= max(MIN_SKEW, noise / n):
            return False
        # Uneven weights make a batch as noisy as one of fewer rows.
        return bool(skew > noise * np.square(row_weights(batch, self.metric) / weight).sum())

    def add(self, batch: Rows, sums: Accumulator, decay: float) -> None:
        """Move the running means by the sums of some rows, which are stored as the batch is."""
        if type(self.means.sums) is not type(sums):
            # There are no earlier sums, or they are of another storage and cannot merge. Start as
            # if each cluster's rows had all been at its center, and had decayed as usual.
            centers = batch.stored_alike(self.means.centers, self.weights / (RECENCY + 1))
            labels = np.arange(centers.n, dtype=np.int32)
            self.means.sums = self.metric.accumulate(centers, self.means.centers, labels)
        self.means.sums.n_threads = sums.n_threads
        self.weights += sums.weights
        self.means.add(sums, decay)

    def fill_unused(self, batch: Rows, labels: Labels, sums: Accumulator) -> bool:
        """Put the centers that never had a row on rows of the batch, and say whether any moved."""
        centers, unused = self.means.centers, np.flatnonzero(self.weights + sums.weights == 0)
        if not len(unused) or not sums.inertia:
            return False
        costs = self.metric.own_costs(batch, centers, labels)
        seeds = draw_seeds(batch, self.metric, costs, 0, len(unused), centers.dtype, self.random)
        if len(seeds):
            centers = centers.copy()
            centers[unused[: len(seeds)]] = self.metric.centers_on(batch.take(seeds), centers.dtype)
            self.move_to(frozen(centers))
        return len(seeds) > 0

    def first_usual_cost(self, batch: Rows, labels: Labels) -> float:
        """Return the batch's mean cost, with each row's capped so that outliers count little."""
        costs = self.metric.own_costs(batch, self.means.centers, labels)
        weights = self.metric.effective_weights(batch)
        typical = np.median(costs if weights is None else costs[weights > 0])
        return mean_cost(np.minimum(costs, FAR * FAR * typical), weights)

    def publish(self, resources: Resources) -> None:
        """Count each large candidate in its closest center, as the stream may end at any step."""
        self.centers = centers = self.means.centers
        if self.has_large:
            large = self.candidates.take(self.are_large(self.candidates))
            self.has_large = len(large.weights) > 0
            if self.has_large:
                closest = large.closest(centers, self.metric, resources)[0]
                self.centers = absorbed(
                    centers, self.weights, large.means, large.weights, closest, self.metric
                )

    # The candidates

    def add_with_candidates(self, batch: Rows, labels: Labels, decay: float) -> float:
        """Add a batch that has far rows, and return what its rows usually cost."""
        metric, centers, limit = self.metric, self.means.centers, FAR * self.usual_cost
        costs = metric.own_costs(batch, centers, labels)
        candidates, is_taken, costs = self.candidates.in_use().gather(
            batch, metric, costs, limit, len(centers), self.n_rows, self.random
        )
        if len(rest := np.flatnonzero(~is_taken)):
            self.add(batch, metric.accumulate(batch.take(rest), centers, labels[rest]), decay)
        candidates = self.promote(candidates, batch.resources)
        if len(candidates.weights) > SLOTS:
            closest, gaps = candidates.closest(self.means.centers, metric, batch.resources)
            self.usual_cost = self.usual_cost or float(gaps.min())
            surplus = candidates.surplus(gaps)
            # An extreme outlier that gets no slot is dropped, since it would ruin a center.
            leaving = surplus & ~self.are_extreme(candidates, gaps)
            self.release(batch, candidates.take(leaving), closest[leaving])
            candidates = candidates.take(~surplus)
        self.keep(candidates)
        if not limit:  # Where most rows lie on a center or a seed, the cost is still unknown.
            limit = self.usual_cost or FAR * float(np.median(costs))
        # The candidates are left out here. Otherwise ordinary rows would go on looking far.
        centers = self.means.centers
        costs = metric.own_costs(batch, centers, metric.label(batch, centers))
        return min(mean_cost(costs, metric.effective_weights(batch)), limit)

    def review(self, batch: Rows) -> None:
        """Release idle candidates, and move the centers that are starved or on outliers."""
        self.reviewed = self.total_weight
        candidates = self.promote(self.candidates.in_use(), batch.resources)
        if len(candidates.weights):
            closest, gaps = candidates.closest(self.means.centers, self.metric, batch.resources)
            idle = candidates.last_grown * REVIEW_GROWTH < self.n_rows
            idle &= ~self.are_extreme(candidates, gaps)
            self.release(batch, candidates.take(idle), closest[idle])
            candidates = candidates.take(~idle)
        self.keep(self.demote_outliers(candidates, batch.resources))
        ratio = self.reassignment_ratio
        if not reassign_starved(self.means, self.weights, ratio, batch, self.metric):
            self.reviewed *= RETRY_GROWTH / REVIEW_GROWTH

    def promote(self, candidates: Candidates, resources: Resources) -> Candidates:
        """Give centers to the candidates that are worth a merge, and return the others."""
        floor = self.outlier_weight(candidates)
        if not len(candidates.weights) or candidates.weights.sum() < floor:
            return candidates
        centers, metric = self.means.centers, self.metric
        if outcome := promoted(
            centers, self.weights, candidates, floor, self.are_extreme, metric, resources
        ):
            centers, self.weights, candidates = outcome
            self.move_to(centers)
        return candidates

    def demote_outliers(self, candidates: Candidates, resources: Resources) -> Candidates:
        """Turn the clusters that are only outliers into candidates, and return all candidates.

        A start favors far rows, and so gives them centers that they could not have earned later.
        Each such center is left without weight, so it is the first to be moved.
        """
        centers, weights = self.means.centers, self.weights
        is_outlier = (weights > 0) & (weights < self.outlier_weight(candidates))
        if not is_outlier.any():
            return candidates
        heaviest = frozen(centers[[weights.argmax()]])
        costs = self.metric.all_costs(DenseRows(centers, None, resources), heaviest)[:, 0]
        reach = costs[(weights > 0) & ~is_outlier].max(initial=self.usual_cost)
        is_outlier &= costs / APART > reach
        if not is_outlier.any():
            return candidates
        outliers = Candidates(centers, weights, np.full(len(weights), self.n_rows)).take(is_outlier)
        weights[is_outlier] = 0
        self.move_to(centers)
        fields = zip(candidates, outliers, strict=True)
        return Candidates(*(np.concatenate(both)[:SLOTS] for both in fields))

    def release(self, batch: Rows, candidates: Candidates, closest: Indices) -> None:
        """Hand the candidates' rows to their closest centers."""
        if len(closest):
            rows = batch.stored_alike(candidates.means, candidates.weights)
            sums = self.metric.accumulate(rows, self.means.centers, closest.astype(np.int32))
            self.add(batch, sums, decay=1)

    def keep(self, candidates: Candidates) -> None:
        self.candidates = candidates.in_slots()
        self.has_large = bool(self.are_large(candidates).any())

    def outlier_weight(self, candidates: Candidates, share: float = MIN_SHARE) -> float:
        """Return the weight of `MIN_ROWS` rows, or `share` of an average cluster if that is less.

        A lighter group of rows is too little evidence for a center.
        """
        total = 0.0 if self.is_sample else self.total_weight + float(candidates.weights.sum())
        return total * min(MIN_ROWS / self.n_rows, share / len(self.weights))

    def are_large(self, candidates: Candidates) -> Array:
        """Return a mask of the candidates that are too heavy to be outliers by either measure."""
        share = max(MIN_ROWS / self.n_rows, MIN_SHARE / len(self.weights))
        return candidates.weights > share * self.total_weight

    def are_extreme(self, candidates: Candidates, gaps: Floats) -> Array:
        """Return a mask of the outliers that would drag an average center from its own rows."""
        shares = candidates.weights / (candidates.weights + float(self.weights.mean()))
        is_outlier = candidates.weights < self.outlier_weight(candidates, share=inf)
        is_extreme: Array = is_outlier & (shares * shares * gaps > MAX_DRAG * self.usual_cost)
        return is_extreme

    # Changes of the centers, the scale and the unit of weight

    def move_to(self, centers: Centers) -> None:
        """Replace the centers. Each cluster keeps its weight."""
        self.means, self.centers = RunningMeans(centers), centers

    def follow_scale(self, source: ArraySource, running: RunningScale) -> None:
        """Update the divisors of `scale="standard"` that have not settled yet."""
        source.validate()
        old = cast(Floats, self.metric.scale)
        running, scale = running.after(source, old)
        if not np.array_equal(scale, old):
            metric = make_metric(self.metric.option, scale)
            source.replace(metric=metric).validate()
            if np.abs(np.log2(scale) - np.log2(old)).max() > np.log2(STALE_SCALE):
                self.usual_cost = 0.0
            self.convert(metric, self.centers.dtype)
        self.running_scale = None if running.is_settled else running

    def convert(self, metric: BaseMetric, dtype: np.dtype[Any]) -> None:
        """Go on under another scale, or with centers of another type."""
        self.metric, held = cast(MeanMetric, metric), self.candidates.in_use()
        means = metric.centers_at(held.means, dtype) if len(held.means) else held.means
        self.candidates = held._replace(means=means.astype(dtype)).in_slots()
        self.move_to(metric.centers_at(self.means.centers, dtype))

    def weigh(self, batch: Rows) -> tuple[float, int]:
        """Return the batch's total effective weight, and the number of rows that have any."""
        if (weights := self.metric.effective_weights(batch)) is None:
            return batch.n, batch.n
        return float(weights.sum()), int(np.count_nonzero(weights))

    def rescale(self, factor: float) -> None:
        """Multiply the weight of every row so far."""
        self.weights *= factor
        self.candidates.weights[:] *= factor
        self.reviewed *= factor
        self.means = RunningMeans(self.means.centers)

    def in_own_unit(self, batch: Rows) -> Rows:
        """Convert the batch's weights. The first set the unit; only far heavier ones change it."""
        if batch.weights is None or batch.weights.any():
            unit = rescaled(batch.weights)[1]
            if unit != self.weight_unit and not self.weights.any():
                self.weight_unit = unit
            elif unit >= ORDINARY * self.weight_unit:
                self.rescale(self.weight_unit / unit)
                self.weight_unit = unit
        return batch if self.weight_unit == 1 else in_unit(batch, self.weight_unit)

    def raise_unit(self, batch: Rows, total: float) -> Rows:
        """Bring the total weight under 1. The inertia is then no more than one row can cost."""
        unit = ldexp(1, frexp(total)[1])
        if unit <= 1:
            return batch
        self.rescale(1 / unit)
        self.weight_unit *= unit
        return in_unit(batch, unit)

    # Pickling

    def to_state(self) -> State:
        """Return the stream as plain values and arrays.

        The keys are:

        - "metric", which is a name, and "scale", which is an array or None;
        - "random", the NumPy generator;
        - "centers" and "weights", and the numbers "reassignment_ratio", "weight_unit", "n_rows",
          "usual_cost", "reviewed" and "has_large", which the class describes;
        - "means", the centers of the running means, and "sums", which is their
          `Accumulator.to_arrays()` or None;
        - "candidates", a dict of "means", "weights" and "last_grown", with `SLOTS` rows each;
        - "running_scale", None or a dict of "weight", "mean", "deviation" and "n_rows".
        """
        sums, running = self.means.sums, self.running_scale
        return {
            "metric": self.metric.option,
            "scale": self.metric.scale,
            "random": self.random,
            "centers": self.centers,
            "weights": self.weights,
            "means": self.means.centers,
            "sums": None if sums is None else sums.to_arrays(),
            "candidates": self.candidates._asdict(),
            "running_scale": None if running is None else running._asdict(),
            **{name: getattr(self, name) for name in NUMBERS},
        }

    @staticmethod
    def from_state(state: State) -> Stream:
        """Undo `to_state`. Every array is copied, since it may be read-only or a mapped file."""
        state = copied(state)
        metric = make_metric(state["metric"], state["scale"])
        stream = Stream(frozen(state["means"]), metric, state["random"], 0)
        vars(stream).update({name: state[name] for name in NUMBERS})
        stream.centers, stream.weights = frozen(state["centers"]), state["weights"]
        stream.candidates = Candidates(**state["candidates"])
        if (sums := state["sums"]) is not None:
            kind = SparseAccumulator if "columns" in sums else DenseAccumulator
            stream.means.sums = kind.from_arrays(sums, stream.centers.shape[1], metric.coordinates)
        if state["running_scale"] is not None:
            stream.running_scale = RunningScale(**state["running_scale"])
        return stream


def copied(value: Any) -> Any:
    """Return a nested dict with a plain copy of each of its arrays."""
    if isinstance(value, dict):
        return {name: copied(item) for name, item in value.items()}
    return np.array(value) if isinstance(value, np.ndarray) else value


def in_unit(batch: Rows, unit: float) -> Rows:
    return batch.with_weights((np.ones(batch.n) if batch.weights is None else batch.weights) / unit)


def mean_cost(costs: Floats, weights: Floats | None) -> float:
    shares = 1 / len(costs) if weights is None else weights / weights.sum()
    return float((costs * shares).sum())
