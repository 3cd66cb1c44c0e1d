"""`KMeans`, as a shell over `kmeans`."""

from __future__ import annotations

from typing import Any, ClassVar, Self

from sklearn.utils._param_validation import StrOptions

from kmeans_fast._lloyd.rules import read_rules
from kmeans_fast.sklearn._base import CenterEstimator, check_enough_rows, read_random, spread_weight
from kmeans_fast.sklearn._init import translate_init
from kmeans_fast.sklearn._tolerance import Tolerance
from kmeans_fast.stop import Step

# Parameters that mean the same to `kmeans`.
PASSED_ON = (
    "size_min",
    "size_max",
    "effort",
    "keep",
    "max_iter",
    "max_memory",
    "progress",
)


class KMeans(CenterEstimator):
    """scikit-learn's KMeans: the same parameters, attributes and random draws.

    Parameters
    ----------
    n_clusters : int
    init : "k-means++", "random", "uniform", "auto", array, KMeansModel or function
        "auto" is this library's own search. A function is called as
        `init(X, n_clusters, random_state)`.
    n_init : "auto" or int
        "auto" is 10 runs for "random", "uniform" and a function, and otherwise one.
    max_iter : int
    tol : float
        A run stops once the centres' squared moves sum to no more than `tol` times the mean
        variance of the columns.
    verbose : int
        If not zero, each iteration prints its inertia.
    random_state : int, RandomState, Generator or None
    copy_x, algorithm
        Accepted, and change nothing: X is never written to, and every method of finding the
        closest centre gives the same answer.
    metric, scale, size_min, size_max, effort, keep, n_threads, max_memory, callback, progress
        As for `kmeans_fast.kmeans`.
    stop : rule, function or list
        As for `kmeans_fast.kmeans`, and in addition to `tol`.

    Attributes
    ----------
    cluster_centers_ : array of shape (n_clusters, n_features)
        It may be replaced, or edited in place; the methods follow.
    labels_, inertia_, n_iter_, n_features_in_, feature_names_in_
        As in scikit-learn.
    model_ : KMeansModel
        The present centres, with the metric and the scale.

    Examples
    --------
    >>> KMeans(2, random_state=0).fit([[0, 0], [0, 1], [9, 9], [9, 8]]).labels_
    array([1, 1, 0, 0], dtype=int32)
    """

    _parameter_constraints: ClassVar[dict[str, list[Any]]] = {
        **CenterEstimator._parameter_constraints,
        "copy_x": ["boolean"],
        "algorithm": [StrOptions({"lloyd", "elkan"})],
        "callback": [callable, None],
    }

    def __init__(
        self,
        n_clusters: int = 8,
        *,
        init: Any = "k-means++",
        n_init: int | str = "auto",
        max_iter: int = 300,
        tol: float = 1e-4,
        verbose: int = 0,
        random_state: Any = None,
        copy_x: bool = True,
        algorithm: str = "lloyd",
        metric: Any = "euclidean",
        scale: Any = None,
        size_min: Any = None,
        size_max: Any = None,
        effort: str = "normal",
        keep: str = "best",
        stop: Any = None,
        n_threads: int | None = None,
        max_memory: int | None = None,
        callback: Any = None,
        progress: bool | None = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.init = init
        self.n_init = n_init
        self.max_iter = max_iter
        self.tol = tol
        self.verbose = verbose
        self.random_state = random_state
        self.copy_x = copy_x
        self.algorithm = algorithm
        self.metric = metric
        self.scale = scale
        self.size_min = size_min
        self.size_max = size_max
        self.effort = effort
        self.keep = keep
        self.stop = stop
        self.n_threads = n_threads
        self.max_memory = max_memory
        self.callback = callback
        self.progress = progress

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the clusters of X. `y` is ignored."""
        self._validate_params()
        rows = self._read(X, reset=True)
        check_enough_rows(rows, self.n_clusters)
        self._n_init = self._count_runs(usual=10)
        tolerance = Tolerance(self.tol, rows, sample_weight is not None, self.n_threads)

        def watch(step: Step) -> None:
            if self.verbose:
                begun = "" if step.iteration else "Initialization complete\n"
                print(f"{begun}Iteration {step.iteration}, inertia {step.inertia}.")
            if self.callback is not None:
                self.callback(step)

        fit = self._run(
            rows,
            sample_weight=spread_weight(sample_weight, rows),
            init=translate_init(self.init, self.n_clusters, rows, centered=True),
            n_init=self._n_init,
            stop=[tolerance, *([] if self.stop is None else read_rules(self.stop))],
            random_state=read_random(self.random_state),
            callback=watch if self.verbose or self.callback else None,
            **{name: getattr(self, name) for name in PASSED_ON},
        )
        tolerated = tolerance.ended(fit)
        settled = fit.stop_reason == "unchanged" and not tolerated
        # scikit-learn takes one more iteration to see that no row has moved.
        self.n_iter_ = min(fit.n_iter + settled, self.max_iter)
        if self.verbose and (settled or tolerated):
            within = f"center shift (squared and summed) within tolerance {tolerance.limit}"
            cause = "strict convergence" if settled else within
            print(f"Converged at iteration {self.n_iter_ - 1}: {cause}.")
        return self
