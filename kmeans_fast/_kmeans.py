"""The front door: options in, a fit out."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from math import inf, isfinite
from typing import Any

from kmeans_fast._block import Setting
from kmeans_fast._clock import Clock
from kmeans_fast._clustering import read_off
from kmeans_fast._errors import non_negative, one_of, warn, whole_number
from kmeans_fast._fit import Fit
from kmeans_fast._input import read_centers
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._machine import thread_count
from kmeans_fast._metrics import Space
from kmeans_fast._model import KMeansModel
from kmeans_fast._restarts import keep_one
from kmeans_fast._rules import default_rules, read_rules
from kmeans_fast._source import open_source
from kmeans_fast._starts import STARTS, Problem, read_random_state
from kmeans_fast._survey import check_for_fitting
from kmeans_fast._types import Centers, Seed, frozen
from kmeans_fast.stop import Step, StopRule, TimeLimit


def kmeans(
    X: Any,
    k: int,
    *,
    metric: Any = "euclidean",
    sample_weight: Any = None,
    init: Any = "auto",
    stop: StopRule | Sequence[StopRule] | None = None,
    max_iter: int = 300,
    random_state: Seed = None,
    n_threads: int | None = None,
    max_memory: int | None = None,
    callback: Callable[[Step], object] | None = None,
) -> Fit:
    space = Space(metric, None)
    source = open_source(X, sample_weight, Setting(space, thread_count(n_threads), max_memory))
    with Clock(None) as clock:
        check_for_fitting(source, True)
        problem = Problem(source, k, clock)
        centers = read_centers(init, "init", problem.dtype)
        run = lloyd(source, centers, Plan(read_rules(stop), max_iter, clock, callback))
    centers = run.partition.centers
    return Fit(read_off(source, centers), KMeansModel._of(centers, space, source.columns), run.history, run.stop_reason)
