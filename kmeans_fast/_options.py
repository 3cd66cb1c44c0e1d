"""The options that `kmeans`, `choose_k`, the scores and the estimators share."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from math import inf
from typing import Any

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.errors import non_negative, one_of, whole_number
from kmeans_fast._fit import Fit
from kmeans_fast._inputs.identifiers import without_identifiers
from kmeans_fast._inputs.weights import rescaled
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.rules import default_rules, read_rules
from kmeans_fast._metrics import make_metric
from kmeans_fast._model import KMeansModel
from kmeans_fast._native.machine import thread_count
from kmeans_fast._rows.base import Resources
from kmeans_fast._search.effort import EFFORTS
from kmeans_fast._search.starts import ModelCenters, Start, read_start
from kmeans_fast._sources import open_source
from kmeans_fast._sources.fitting import with_room_for_costs, with_scale
from kmeans_fast._sources.source import Source
from kmeans_fast.stop import Step, TimeLimit


class Default(str):
    """A default that prints as a plain string, but that `is` can tell from one the user gave."""


DEFAULT_METRIC: Any = Default("euclidean")


@dataclass
class Options:
    """The options that `kmeans` documents, with methods that build the parts of a fit from them.

    They are typed loosely because they are the user's unchecked values. Most of those that can be
    checked without X are checked on construction, and the rest when they are first used.
    """

    metric: Any = DEFAULT_METRIC
    scale: Any = None
    sample_weight: Any = None
    size_min: Any = None
    size_max: Any = None
    init: Any = "auto"
    effort: str = "normal"
    n_init: int = 1
    keep: str = "best"
    stop: Any = None
    max_iter: int = 300
    random_state: Any = None
    n_threads: int | None = None
    max_memory: int | None = None
    callback: Callable[[Step], object] | None = None
    progress: bool | None = None

    def __post_init__(self) -> None:
        self.n_init = whole_number("n_init", self.n_init, 1)
        if one_of("keep", self.keep, ("best", "most_common")) == "most_common" and self.n_init == 1:
            raise ValueError("keep='most_common' needs several runs: set n_init to more than 1")
        if self.callback is not None and not callable(self.callback):
            raise TypeError(f"callback must be a function of a Step, not {self.callback!r}")
        self.rules = [] if self.stop is None else read_rules(self.stop)
        one_of("effort", self.effort, tuple(EFFORTS))
        self.max_iter = whole_number("max_iter", self.max_iter, 0)
        if self.max_memory is not None:
            self.max_memory = int(min(non_negative("max_memory", self.max_memory), 2**62))
        init = self.init.model if isinstance(self.init, Fit) else self.init
        self.model = init if isinstance(init, KMeansModel) else None
        self.is_auto = isinstance(init, str) and init == "auto"

    @property
    def uses_default_rule(self) -> bool:
        """Whether the default stop rule applies. A time limit alone does not replace it."""
        only_time = bool(self.rules) and all(isinstance(rule, TimeLimit) for rule in self.rules)
        return self.stop is None or only_time

    def clock(self) -> Clock:
        """Return a clock for the whole call, with its time limit and its progress line."""
        limits = [rule.seconds for rule in self.rules if isinstance(rule, TimeLimit)]
        return Clock(self.progress, min(limits, default=inf))

    def plan(self, n: int, gain: float, clock: Clock) -> Plan:
        """Return the plan of the iterations on n rows. `gain` is the default rule's threshold."""
        rules = self.rules + default_rules(n, gain) if self.uses_default_rule else self.rules
        return Plan(rules, self.max_iter, clock, self.callback)

    def start(self) -> Start:
        """Return the function that makes each run's first centers, as `init` asks."""
        init = ModelCenters(self.model._centers) if self.model else self.init
        return read_start(init, self.effort, self.n_init)

    def without_identifiers(self, X: Any) -> tuple[Any, Options]:
        """Drop identifier columns from X, and from the options that have a value per column."""
        if self.model is not None:  # A model brings its own columns.
            return X, self
        features = without_identifiers(X)
        if features.kept is None:
            return features.X, self
        scale, init = features.narrow(self.scale, "scale"), features.narrow(self.init, "init")
        return features.X, replace(self, scale=scale, init=init)

    def metric_and_scale(self) -> tuple[Any, Any]:
        """Return those two options, or those of the model in `init` if there is one."""
        if (model := self.model) is None:
            return self.metric, self.scale
        if self.metric is not DEFAULT_METRIC and self.metric != model.metric:
            raise ValueError(
                f"metric is {self.metric!r}, but the model in init has {model.metric!r}. "
                "Leave metric out to keep the model's; to change it, pass its centers"
            )
        if self.scale is not None:
            raise ValueError("a model in init brings its own scale; to change it, pass its centers")
        return model.metric, model.scale

    def open(self, X: Any) -> Source:
        """Return X as a source, with its weights in a unit that keeps costs in range.

        If the fit starts from a model, X must have its columns.
        """
        resources, model = Resources(thread_count(self.n_threads), self.max_memory), self.model
        metric, scale = self.metric_and_scale()
        weights, unit, heaviest = rescaled(self.sample_weight)
        columns = model.columns if model else None
        source = open_source(X, weights, make_metric(metric), resources, columns)
        source.weight_unit, source.columns = unit, columns or source.columns
        if model is not None and source.d != model.d:
            raise ValueError(f"X has {source.d} columns, but the model in init has {model.d}")
        if source.n == 0:
            raise ValueError("X has no rows")
        return with_room_for_costs(with_scale(source, metric, scale), heaviest)
