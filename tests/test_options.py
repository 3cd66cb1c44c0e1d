"""The options of `kmeans`: starts, restarts, stop rules, and what a fit tells of its run."""

import ctypes
from itertools import count

import numpy as np
import pytest
from samples import bits, blobs, noise, same_partition

import kmeans_fast as kf
from kmeans_fast._base import clock
from kmeans_fast.stop import InertiaChange, Shift, TimeLimit, Unchanged

X = noise(2000, 2)


def descend(**options):
    return kf.kmeans(X, 8, init=X[:8], **options)


def start(init, rows=X, k=8, **options):
    return kf.kmeans(rows, k, init=init, max_iter=0, **options).centers


def test_the_callback_and_the_history_see_every_step():
    steps = []
    fit = descend(callback=steps.append)
    assert [step.iteration for step in steps] == list(range(fit.n_iter + 1))
    assert [(s.iteration, s.inertia, s.shift, s.n_moved) for s in steps] == fit.history
    assert (steps[0].centers.tolist(), steps[0].shift, steps[0].n_moved) == (
        X[:8].tolist(),
        0,
        2000,
    )
    assert np.array_equal(steps[3].centers, descend(max_iter=3).centers)
    assert (np.diff([step.inertia for step in steps]) < 0).all()
    assert (fit.stop_reason, steps[-1].n_moved, fit.agreement) == ("unchanged", 0, 1)
    with pytest.raises(ValueError, match="read-only"):
        steps[1].centers[0] = 0


def test_an_error_in_the_callback_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        descend(callback=lambda step: 1 / (2 - step.iteration))


def gain(before, now):
    return 1 - now.inertia / before.inertia


@pytest.mark.parametrize(
    ("options", "reason", "is_last"),
    [
        ({"stop": Unchanged()}, "unchanged", lambda _, now: now.n_moved == 0),
        ({"stop": Shift(0.05)}, "shift", lambda _, now: now.shift <= 0.05),
        ({"stop": Shift(0)}, "unchanged", lambda _, now: now.n_moved == 0),
        ({"stop": InertiaChange(0.01)}, "inertia_change", lambda *pair: gain(*pair) <= 0.01),
        ({"stop": lambda step: step.n_moved < 30}, "function", lambda _, now: now.n_moved < 30),
        ({"stop": [Shift(1e-9), InertiaChange(0.1)]}, "inertia_change", lambda *p: gain(*p) <= 0.1),
        ({"stop": [Shift(9), InertiaChange(1)]}, "shift", lambda *_: True),
        ({"stop": TimeLimit(1e9), "max_iter": 4}, "max_iter", lambda _, now: now.iteration == 4),
    ],
)
def test_a_run_stops_at_the_first_step_that_meets_its_rule(options, reason, is_last):
    whole, fit = descend().history, descend(**options)
    last = next(i for i in range(1, len(whole)) if is_last(whole[i - 1], whole[i]))
    assert (fit.stop_reason, fit.n_iter, fit.history) == (reason, last, whole[: last + 1])
    assert np.array_equal(fit.labels, fit.predict(X))
    assert fit.inertia == pytest.approx((fit.distances**2).sum(), rel=1e-14)


def test_by_default_only_large_inputs_stop_short_of_a_fixed_point():
    rows = noise(20_000, 2)
    assert kf.kmeans(rows[:4999], 8, init=rows[:8]).stop_reason == "unchanged"
    fit, settled = (kf.kmeans(rows, 8, init=rows[:8], stop=stop) for stop in (None, Unchanged()))
    assert fit.stop_reason == "inertia_change"
    assert fit.n_iter < settled.n_iter
    assert gain(*fit.history[-2:]) < 1e-4 <= gain(*fit.history[-3:-1])


def test_a_time_limit_spans_all_restarts(monkeypatch):
    now, starts = [0], count()
    monkeypatch.setattr(clock, "monotonic", lambda: now[0])

    def take_a_second(step):
        now[0] += 1
        if step.iteration == 0:
            next(starts)

    options = {"init": "random", "random_state": 0, "max_iter": 3, "callback": take_a_second}
    kf.kmeans(X, 8, n_init=50, stop=TimeLimit(10), **options)
    assert (now[0], next(starts)) == (10, 3)
    assert kf.kmeans(X, 8, stop=TimeLimit(2), **options).stop_reason == "time_limit"


@pytest.mark.parametrize("init", ["auto", "k-means++"])
def test_a_fit_that_runs_out_of_time_is_whole(init):
    rows = noise(20_000, 2)
    fit = kf.kmeans(rows, 50, init=init, stop=TimeLimit(0), random_state=0)
    assert (fit.stop_reason, fit.n_iter) == ("time_limit", 0)
    assert fit.sizes.min() > 0
    assert np.array_equal(fit.labels, fit.predict(rows))


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_these_starts_are_different_rows(init):
    assert len({tuple(center) for center in start(init)} & {tuple(row) for row in X}) == 8


def test_a_uniform_start_lies_in_the_box_and_on_no_row():
    rows = np.random.default_rng(0).random((2000, 2)) * [1, 50] + [10, -50]
    centers = start("uniform", rows, random_state=0)
    assert ((centers > rows.min(axis=0)) & (centers < rows.max(axis=0))).all()
    assert not np.isin(centers, rows).any()
    assert np.ptp(centers[:, 1]) > 20


@pytest.mark.parametrize("init", ["random", "k-means++"])
def test_seeds_are_drawn_in_proportion_to_weight(init):
    random = np.random.default_rng(0)
    options = {"k": 1, "sample_weight": [1, 3], "random_state": random}
    assert 0.68 < np.mean([start(init, [0, 1], **options) for _ in range(400)]) < 0.82


def test_k_means_plus_plus_seeds_every_blob():
    rows, truth = blobs(3000, 30, 20)
    fit = kf.kmeans(rows, 20, init="k-means++", max_iter=0, random_state=0)
    assert same_partition(fit.labels, truth)


@pytest.mark.parametrize("init", ["auto", "k-means++", "random", "uniform"])
def test_every_kind_of_random_state(init):
    def globally(seed):
        np.random.seed(seed)

    for seeded in (int, np.int64, np.random.RandomState, np.random.default_rng, globally):
        first, again, other = (start(init, random_state=seeded(seed)) for seed in (1, 1, 2))
        assert np.array_equal(first, again)
        assert not np.array_equal(first, other)


def test_a_model_as_the_start_carries_over_all_that_it_holds():
    model = kf.KMeansModel(X[:8], "cosine", scale=[1, 5], columns=["a", "b"])
    fit = kf.kmeans(X, 8, init=model, max_iter=0)
    assert (fit.model.metric, fit.model.scale.tolist()) == ("cosine", [1, 5])
    assert fit.model.columns == ("a", "b")
    assert np.array_equal(fit.labels, model.predict(X))


def test_a_start_is_copied_and_a_fixed_point_stays():
    given = descend().centers.copy()
    fit = kf.kmeans(X, 8, init=given)
    assert (fit.n_iter, bits(fit)[:2]) == (1, bits(descend())[:2])
    assert given.flags.writeable
    assert not np.shares_memory(given, fit.centers)


def test_restarts_keep_the_best_or_the_most_common_partition():
    rows, runs = noise(20, 2, seed=40), []

    def note(step):
        runs[len(runs) - bool(step.iteration) :] = [step]

    options = {"init": "random", "n_init": 60, "random_state": 0}
    best = kf.kmeans(rows, 2, callback=note, **options)
    inertias, votes = np.unique(np.round([run.inertia for run in runs], 6), return_counts=True)
    assert len(runs) == 60
    assert (round(best.inertia, 6), best.agreement) == (inertias[0], votes[0] / 60)
    common = kf.kmeans(rows, 2, keep="most_common", **options)
    assert votes.argmax() > 0
    assert (round(common.inertia, 6), common.agreement) == (
        inertias[votes.argmax()],
        votes.max() / 60,
    )
    for fit in (best, common):
        assert np.array_equal(fit.labels, fit.predict(rows))


def test_runs_that_differ_only_in_numbering_agree():
    assert (
        kf.kmeans(blobs(300, 2, 3)[0], 3, init="k-means++", n_init=9, random_state=0).agreement == 1
    )


MODEL = kf.KMeansModel(X[:2], "cosine")
BAD_OPTIONS = {
    "k must be at least 1, not 0": {"k": 0},
    "k must be a whole number, not 2.0": {"k": 2.0},
    "k must be a whole number, not True": {"k": True},
    "k is 2001, but X has only 2000 rows": {"k": 2001},
    "metric must be .*'cosine'.* not 'l2'": {"metric": "l2"},
    "init must be one of .*'uniform'.* not 'kmeans'": {"init": "kmeans"},
    r"init must have k=2 rows of 2 columns, but has shape \(3, 2\)": {"init": X[:3]},
    "init has NaN.* in row 1": {"init": [[0, 0], [np.nan, 0]]},
    "X has 2 columns, but the model in init has 1": {"init": kf.KMeansModel([1, 2])},
    "brings its own scale": {"init": MODEL, "scale": "standard"},
    "metric is 'euclidean', but the model": {"init": MODEL, "metric": "euclidean"},
    "the model in init has 'cosine'": {"init": MODEL, "metric": "manhattan"},
    "n_init must be 1": {"init": X[:2], "n_init": 2},
    "n_init must be at least 1": {"n_init": 0},
    "keep must be one of": {"keep": "first"},
    "needs several runs": {"keep": "most_common"},
    "effort": {"init": "random", "effort": "best"},
    "stop must be a rule .* not 0.0001": {"stop": 1e-4},
    "stop must be a rule .* not <class": {"stop": [Unchanged]},
    "max_iter must be at least 0": {"max_iter": -1},
    "random_state must be an int": {"random_state": 0.5},
    "n_threads must be at least 1": {"n_threads": -1},
    "max_memory must be a number": {"max_memory": "1GB"},
    "max_memory must be zero or more": {"max_memory": -1},
    "callback must be a function": {"callback": []},
}


@pytest.mark.parametrize("words", BAD_OPTIONS)
def test_bad_options(words):
    with pytest.raises((ValueError, TypeError), match=words):
        kf.kmeans(X, **{"k": 2, **BAD_OPTIONS[words]})


@pytest.mark.parametrize("rule", [Shift, InertiaChange, TimeLimit])
@pytest.mark.parametrize("limit", [-1, np.nan, "1"])
def test_bad_stop_rules(rule, limit):
    with pytest.raises((ValueError, TypeError), match="must be"):
        rule(limit)


@pytest.mark.parametrize("metric", ["euclidean", "cosine", "manhattan"])
def test_a_start_keeps_its_metric_unless_another_is_named(metric):
    rows = [[1, 0], [2, 0.1], [0, 1], [0.1, 3]]
    first = kf.kmeans(rows, 2, metric=metric, random_state=0)
    for options in ({}, {"metric": metric}):
        assert kf.kmeans(rows, 2, init=first, **options).model.metric == metric
    assert kf.KMeans(2, init=first.model).fit(rows).model_.metric == metric
    with pytest.raises(ValueError, match=f"the model in init has '{metric}'"):
        kf.kmeans(rows, 2, init=first, metric="euclidean" if metric != "euclidean" else "cosine")
    assert type(kf.kmeans(rows, 2, init=first.centers).model.metric) is str


def test_one_run_does_not_pass_for_agreement():
    X = blobs(300, 2, 3)[0]
    for once in kf.kmeans(X, 3), kf.kmeans(X, 3, n_init=5, stop=TimeLimit(0)):
        assert "untested" in repr(once.agreement)
        assert "runs" not in repr(once)
    assert "100% of the runs" in repr(kf.kmeans(X, 3, n_init=2, random_state=0))


@pytest.mark.parametrize("option", ["callback", "stop"])
def test_writing_into_a_step_does_not_change_the_run(option):
    def scribble(step):  # As faiss does, it ignores the read-only flag.
        ctypes.memset(step.centers.ctypes.data, 0, step.centers.nbytes)

    X = noise(500, 3)
    assert bits(kf.kmeans(X, 5, init=X[:5], **{option: scribble})) == bits(
        kf.kmeans(X, 5, init=X[:5])
    )
