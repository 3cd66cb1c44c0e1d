"""Every stage of the default search earns its place: some input ends worse without it."""

import tracemalloc
from collections.abc import Callable, Mapping
from functools import partial
from statistics import fmean, median
from typing import NamedTuple

import numpy as np
import pytest
from samples import bits, noise, same_partition
from scipy.sparse import csr_array, eye_array

import kmeans_fast as kf
from kmeans_fast._search import pipeline, safety_net, within_limits
from kmeans_fast._search.problem import Problem
from kmeans_fast._search.safety_net import SafetyNet
from kmeans_fast._sources import sampling

random = np.random.default_rng


def groups(sizes, d, apart):
    labels = random(0).permutation(np.repeat(np.arange(len(sizes)), sizes))
    return apart * noise(len(sizes), d, seed=1)[labels] + noise(len(labels), d)


def zipf_groups(n, k, d, apart):
    shares = np.arange(1, k + 1) ** -1.3
    return groups(np.maximum(1, n * shares / shares.sum()).astype(int), d, apart)


def documents(n, k, length):
    """Each text has `length` words, of which half belong to its topic. The topics take turns."""
    own = 500 + 200 * (np.arange(n) % k)[:, None] + random(0).integers(200, size=(n, length))
    common = random(1).integers(5000, size=(n, length))
    words = np.where(random(2).random((n, length)) < 0.5, own, common)
    return csr_array((np.ones(words.size), (np.arange(n).repeat(length), words.ravel())))


def with_stray_rows():
    """Five far rows, which the sample lacks, can drag a center away from its group."""
    X = groups([30_000] * 8, 4, 30)
    X[-5:] += 1e5
    return X


def scale_mixture():
    return noise(60_000, 8) * np.exp(noise(60_000, 1, seed=2))


def with_outlier():
    places = np.array([[0, 0], [12, 0], [0, 12], [12, 12], [24, 6]])
    return np.vstack([places.repeat(200, axis=0) + noise(1000, 2), [150, 150]])


def planned(**changes):
    """Return a patch that changes the plan. A dict changes the budget of one stage."""
    make_plan = pipeline.make_plan

    def make_other_plan(*arguments):
        plan = make_plan(*arguments)
        for name, new in changes.items():
            old = getattr(plan, name)
            plan = plan._replace(**{name: old._replace(**new) if isinstance(new, dict) else new})
        return plan

    return pipeline, "make_plan", make_other_plan


def no_seeds(net, *arguments, **options):
    return net.like, 0


class Case(NamedTuple):
    """Without the stage, which `patch` removes, the mean inertia grows by more than `loss`."""

    patch: tuple
    make_rows: Callable
    k: int
    loss: float
    effort: str = "normal"
    options: Mapping = {}
    seeds: int = 6


STAGES = {
    "drawing by cost": Case(
        (sampling, "find_landmarks", lambda *_: None),
        lambda: random(0).standard_t(2, (60_000, 2)),
        60,
        1.02,
        "fast",
    ),
    "swaps": Case(planned(swapping=None), lambda: noise(600, 2), 30, 1.02),
    "judging": Case(
        (pipeline, "FINALISTS", 1), lambda: zipf_groups(100_000, 40, 10, 3), 12, 1.0005, seeds=12
    ),
    "breathing": Case(
        planned(breathing=None), lambda: groups([300] * 150, 2, 40), 150, 1.03, "fast"
    ),
    "steps": Case(planned(batching=None), lambda: noise(30_000, 8), 100, 1.02, "fast"),
    "momentum": Case(
        planned(batching={"momentum": 0}), lambda: noise(100_000, 3), 100, 1.001, "fast"
    ),
    "memory": Case(planned(batching={"memory": 0}), scale_mixture, 200, 1.01, "fast"),
    "reassignment": Case(
        planned(batching={"reassigns": False}), lambda: groups([30] * 80, 300, 0.7), 80, 1.02
    ),
    "checking the steps": Case(
        planned(batching={"is_checked": False}),
        lambda: noise(30_000, 8),
        70,
        1.02,
        "fast",
        {"sample_weight": random(0).pareto(0.7, 30_000)},
    ),
    "random partition": Case(
        planned(hartigan_steps=None), lambda: documents(3000, 6, 20), 6, 1.002
    ),
    "annealing": Case(planned(hartigan_steps=0), lambda: documents(300, 10, 30), 10, 1.01),
    "polishing": Case(
        planned(polishing=None), lambda: groups([15] * 60, 1200, 0.3), 60, 1.005, "best", seeds=1
    ),
    "the net's worst rows": Case(
        (SafetyNet, "on_worst_rows", no_seeds),
        lambda: zipf_groups(10_000, 200, 16, 100),
        200,
        2,
        "fast",
    ),
    "the net's sample": Case(
        (SafetyNet, "on_a_sample", no_seeds), with_stray_rows, 9, 1.3, "fast", seeds=20
    ),
    "the net's means": Case(
        (safety_net, "MAX_UPDATE_GAIN", 1), lambda: zipf_groups(8000, 50, 40, 30), 50, 1.1, "fast"
    ),
    "matching limits": Case(
        (Problem, "matched", lambda _, centers: centers),
        lambda: groups(range(20, 121, 20), 3, 30),
        6,
        2,
        options={"size_max": range(25, 126, 20)},
    ),
    "breathing within limits": Case(
        (within_limits, "breathe", lambda _, centers, plan: centers),
        with_outlier,
        5,
        1.2,
        options={"size_min": 100},
    ),
}


@pytest.mark.parametrize("stage", STAGES)
def test_some_input_needs_the_stage(stage, monkeypatch):
    patch, make_rows, k, loss, effort, options, seeds = STAGES[stage]
    fit = partial(kf.kmeans, make_rows(), k, effort=effort, n_threads=1, **options)

    def inertia():
        return fmean(fit(random_state=seed).inertia for seed in range(seeds))

    with_stage = inertia()
    monkeypatch.setattr(*patch)
    assert inertia() > loss * with_stage


@pytest.mark.parametrize(("effort", "most"), [("normal", 1.02), ("fast", 1.1)])
@pytest.mark.parametrize(
    ("make_rows", "k"),
    [
        (lambda: zipf_groups(8000, 150, 24, 80), 150),
        (lambda: groups([16] * 300, 100, 1.5), 300),
        (lambda: noise(300, 3)[random(0).zipf(1.3, 30_000) % 300], 120),
        (with_stray_rows, 9),
        (lambda: eye_array(2000, format="csr")[random(0).zipf(1.3, 10_000) % 2000], 20),
    ],
)
def test_the_default_is_no_worse_than_the_textbook(make_rows, k, effort, most):
    X = make_rows()
    found, plain = (
        median(kf.kmeans(X, k, random_state=seed, **options).inertia for seed in range(3))
        for options in ({"effort": effort}, {"init": "k-means++"})
    )
    assert found < most * plain


def test_every_seed_finds_two_small_groups_beside_a_large_one():
    truth = np.repeat([0, 1, 2], [1000, 20, 20])
    X = np.array([[0, 0], [12, 0], [0, 12]])[truth] + noise(1040, 2)
    assert all(same_partition(kf.kmeans(X, 3, random_state=s).labels, truth) for s in range(20))


@pytest.mark.parametrize("is_dense", [False, True])
@pytest.mark.parametrize(("n", "k"), [(1200, 2), (200, 8)])
def test_topics_that_take_turns_are_found_in_any_storage(n, k, is_dense):
    X = documents(n, k, 60)
    fit = kf.kmeans(X.toarray() if is_dense else X, k, random_state=0)
    assert same_partition(fit.labels, np.arange(n) % k)


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_each_limit_goes_to_the_group_that_fits_it(metric):
    X = groups([30, 60, 90], 2, 40)
    for seed in range(6):
        fit = kf.kmeans(X, 3, metric=metric, size_max=[100, 35, 70], random_state=seed)
        assert fit.sizes.tolist() == [90, 30, 60]


def test_the_search_copies_no_pool_that_max_memory_has_no_room_for():
    X, peaks, fits = noise(40_000, 200, np.float32), [], []
    for max_memory in (0, None):
        tracemalloc.start()
        fits.append(kf.kmeans(X, 100, max_memory=max_memory, random_state=0))
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[0] < X.nbytes / 2 < peaks[1]
    assert bits(fits[0]) == bits(fits[1])
