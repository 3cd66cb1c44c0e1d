"""`choose_k`: fit a range of k, score each, and pick one."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._choice import Choice
from kmeans_fast._clock import Clock
from kmeans_fast._errors import one_of, whole_number
from kmeans_fast._identifiers import without_identifiers
from kmeans_fast._input import is_sparse
from kmeans_fast._judge import INDICES, Judge
from kmeans_fast._kmeans import check_count, open_rows, read_start
from kmeans_fast._limits import limit_sizes
from kmeans_fast._lloyd import Plan
from kmeans_fast._machine import thread_count
from kmeans_fast._options import read_options
from kmeans_fast._rules import SMALL_GAIN
from kmeans_fast._starts import read_random_state
from kmeans_fast._survey import check_for_fitting
from kmeans_fast._sweep import Sweep
from kmeans_fast._types import Floats, Seed
from kmeans_fast._weights import rescaled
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
    if one_of("index", index, INDICES) == "gap" and is_sparse(X):
        raise ValueError("index='gap' needs dense X, since it compares X with a box full of rows")
    if not isinstance(init, str):
        raise TypeError("init must be the name of a start here: centres would suit only one k")
    size = None if sample_size is None else whole_number("sample_size", sample_size, 2)
    options = read_options(
        effort=effort,
        n_init=n_init,
        keep=keep,
        stop=stop,
        max_iter=max_iter,
        max_memory=max_memory,
        callback=callback,
    )
    random, threads = read_random_state(random_state), thread_count(n_threads)

    with Clock(progress, options.time_limit) as clock:
        # The indices count a heavy row as many copies, so such weights must stay as they are.
        weights, weight_unit = rescaled(sample_weight, may_lower=False)
        features = without_identifiers(X)
        scale = features.narrow(scale, "scale")
        source = open_rows(features.X, weights, metric, scale, None, threads, options.budget)
        wanted = read_ks(ks, source.n)
        limited = None
        if size_min is not None or size_max is not None:
            limited = partial(limit_sizes, size_min=size_min, size_max=size_max)
            for k in wanted:
                limited(source, k)  # refuses limits that cannot be met
        start = read_start(init, effort, wanted[-1], options.n_init, source)
        check_for_fitting(source, labels_first=False)
        # The indices compare small differences of inertia, so no effort stops sooner than usual.
        gain = min(options.effort.final_gain or SMALL_GAIN, SMALL_GAIN)
        rules = options.rules_for(source.n, gain)
        sweep = Sweep(
            source,
            None if sample_weight is None else np.asarray(source.per_row(weights_of)),
            start,
            Plan(rules, options.max_iter, clock, callback, weight_unit),
            random,
            options.effort if init == "auto" else None,
            options.n_init,
            keep,
            limited,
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


def weights_of(block: Block) -> Floats:
    return np.ones(block.n) if block.weights is None else block.weights
