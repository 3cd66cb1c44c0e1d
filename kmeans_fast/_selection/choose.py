"""`choose_k`: fit a range of k, score each, and pick one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kmeans_fast._base.errors import one_of, whole_number
from kmeans_fast._base.types import Seed
from kmeans_fast._inputs.arrays import refuse_sparse
from kmeans_fast._inputs.random_state import read_random_state
from kmeans_fast._lloyd.rules import SMALL_GAIN
from kmeans_fast._lloyd.size_limits import read_limits
from kmeans_fast._options import Options
from kmeans_fast._search.effort import EFFORTS
from kmeans_fast._selection.choice import Choice
from kmeans_fast._selection.judge import INDICES, Judge
from kmeans_fast._selection.sweep import Sweep
from kmeans_fast._sources.fitting import check_count, check_for_fitting
from kmeans_fast.stop import Step, StopRule


def choose_k(
    X: Any,
    ks: Iterable[int],
    index: str = "elbow",
    *,
    sample_size: int | None = 5000,
    metric: Any = "euclidean",
    scale: Any = None,
    sample_weight: Any = None,
    size_min: int | None = None,
    size_max: int | None = None,
    init: str = "auto",
    effort: str = "normal",
    n_init: int = 1,
    keep: str = "best",
    stop: StopRule | Sequence[StopRule] | None = None,
    max_iter: int = 300,
    random_state: Seed = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callable[[Step], object] | None = None,
    progress: bool | None = None,
) -> Choice:
    """Cluster X for each k in `ks`, and pick the k that an index likes best.

    Each k starts from the solution for the next larger one, so the inertia never rises with k.
    It warns if the best k lies at the edge of the range.

    Args:
        X: as for `kmeans`, like the options that are not listed here.
        ks: the numbers of clusters to try, such as range(2, 11).
        index: "elbow", "silhouette", "calinski_harabasz", "davies_bouldin", or "gap", the only
            one that can choose k=1.
        sample_size: about how many rows the silhouette is estimated from; None for all.
        init: names how the largest k starts, and any further runs.

    >>> choice = choose_k([1, 2, 3, 11, 12, 13, 21, 22, 23], range(2, 6), random_state=0)
    >>> choice.best_k, choice.fit.inertia
    (3, 6.0)
    """
    if one_of("index", index, INDICES) == "gap":
        refuse_sparse(X, "index='gap' needs dense X, since it compares X with a box full of rows")
    if not isinstance(init, str):
        raise TypeError("init must be the name of a start here: centres would suit only one k")
    size = None if sample_size is None else whole_number("sample_size", sample_size, 2)
    options = Options(
        metric=metric,
        scale=scale,
        sample_weight=sample_weight,
        init=init,
        effort=effort,
        n_init=n_init,
        keep=keep,
        stop=stop,
        max_iter=max_iter,
        n_threads=n_threads,
        max_memory=max_memory,
        callback=callback,
        progress=progress,
    )
    random, start = read_random_state(random_state), options.start()
    X, options = options.without_identifiers(X)
    with options.clock() as clock:
        source = options.open(X)
        wanted = read_ks(ks, source.n)
        limits_for = None
        if size_min is not None or size_max is not None:
            limits_for = partial(read_limits, source, size_min=size_min, size_max=size_max)
            for k in wanted:
                limits_for(k)  # This refuses limits that cannot be met.
        check_for_fitting(source)
        # The indices compare small differences of inertia, so no effort stops sooner than usual.
        gain = min(EFFORTS[effort].final_gain or SMALL_GAIN, SMALL_GAIN)
        sweep = Sweep(
            source,
            None if source.weights is None else np.asarray(source.weights),
            start,
            options.plan(source.n, gain, clock),
            random,
            EFFORTS[effort] if options.is_auto else None,
            options.n_init,
            keep,
            limits_for,
        )
        return Judge(sweep, wanted, index, size or source.n).choose()


def read_ks(given: Any, n: int) -> list[int]:
    if isinstance(given, str) or not isinstance(given, Iterable):
        raise TypeError(f"ks must be the k to try, such as range(2, 11), not {given!r}")
    ks = set()
    for k in given:
        ks.add(whole_number("every k in ks", k, 1))
        check_count(k, n)
    if not ks:
        raise ValueError("ks is empty")
    return sorted(ks)
