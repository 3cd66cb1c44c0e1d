"""The search under size limits, which goes on from the best centers without them.

Those centers can be far from right. Their numbers are arbitrary, while limits may differ from one
cluster to the next. A center on a few outliers must take in distant rows to reach its least size,
and a dense region may need more centers than its cost alone would earn it.
"""

import numpy as np

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.min_cost_flow import Limits
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._native.groups import count_labels
from kmeans_fast._search.breathing import breathe
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.plan import plan_within_limits
from kmeans_fast._search.problem import Problem, with_weight
from kmeans_fast._sources.sampling import Sample, new_seed


def search_within_limits(
    problem: Problem, free: Partition, effort: Effort, random: Random
) -> Centers | Partition:
    """Return a start that suits the limits, given the `free` partition, which ignores them.

    Limits that do not bind change nothing. Otherwise the centers breathe under the limits, on a
    sample with limits in proportion. That sample must be uniform, since sizes count rows. So it may
    lack rare rows, and its result is kept only if all rows agree that it is better.
    """
    rows, limits, k = problem.rows, problem.limits, problem.k
    assert limits is not None
    if limits.admit(count_labels(free.collect("labels"), k)):
        return free.centers
    centers = problem.matched(free.centers)
    size, breathing = plan_within_limits(rows.n, rows.d, k, effort)
    if problem.clock.expired:
        return centers
    if size == rows.n:
        return breathe(problem, centers, breathing)
    sample = Sample(rows, None, rows.weights, None).strata(size, new_seed(random)).collect()
    if not with_weight(sample, problem.metric).n:
        return centers
    scaled = Limits(limits.least * size // rows.n, np.negative(-limits.most * size // rows.n))
    found = breathe(problem.on(sample)._replace(limits=scaled), centers, breathing)
    return min(map(problem.partition, (found, centers)), key=lambda start: start.inertia)
