"""Every public job on odd shapes and forms, as a ratio to its fastest peer or to a clean array.

`python asv_benchmarks/benchmarks/sweep.py [words]` measures the rows whose names hold all the
words, and prints each suite's, worst first. The suites, in `sweep_*.py`, share this file.
"""

import sys
from functools import cache
from importlib import import_module
from itertools import product
from pathlib import Path
from time import perf_counter, sleep

import numpy as np

import kmeans_fast as kf

ITERATIONS = 10
LEAD, COST = "times faster", "times the clean array's time"
COMMON_SHAPES = {
    "narrow": (400_000, 6, 30),
    "middle": (120_000, 48, 60),
    "wide": (30_000, 300, 100),
}


@cache
def blobs(n, d):
    """Overlapping groups of unequal size and spread, in a subspace."""
    random = np.random.default_rng(n + d)
    rank, groups = min(d, 24), random.choice(50, n, p=random.dirichlet(np.ones(50)))
    points = 3 * random.normal(size=(50, rank))[groups]
    points += random.normal(size=(n, rank)) * random.uniform(0.5, 3, (50, 1))[groups]
    points = points.astype(np.float32) @ random.normal(size=(rank, d)).astype(np.float32)
    return points + random.standard_normal((n, d), np.float32)


def of_kind(kind, n, d):
    random, X = np.random.default_rng(1), blobs(n, d)
    if kind == "mostly duplicates":
        return X[random.zipf(1.5, n) % n]
    if kind == "uniform noise":
        return random.random((n, d), np.float32)
    if kind == "heavy tails":
        return random.standard_t(1.5, (n, d)).astype(np.float32)
    if kind == "one huge column":
        return X * np.where(np.arange(d), 1, 1e4).astype(np.float32)
    return X + random.choice(np.float32([-1e5, 1e5]), (n, 1))


def seconds(call, budget=0.1):
    sleep(0.1)  # Another library's threads may still be spinning.
    times = []
    while sum(times) < budget or (len(times) < 2 and sum(times) < 1):
        began = perf_counter()
        call()
        times.append(perf_counter() - began)
    return min(times)


def distinct_rows(X, k):
    sample = X[:: max(1, len(X) // (100 * k))]
    return np.random.default_rng(0).permutation(np.unique(sample, axis=0))[:k]


def our_lloyd(X, start, **options):
    return kf.kmeans(
        X, len(start), init=start, max_iter=ITERATIONS, stop=kf.stop.Unchanged(), **options
    )


def lead(ours, *peers):
    return min(map(seconds, peers)) / seconds(ours)


def main(words):
    sys.path[0] = str(Path(__file__).parents[1])
    for module in ("shapes", "forms", "features"):
        for suite in import_module(f"benchmarks.sweep_{module}").SUITES:
            report(suite, words)


def applies(suite, case):
    try:
        if hasattr(suite, "setup"):
            suite().setup(*case)
    except NotImplementedError:
        return False
    return True


def report(suite, words):
    measure = suite().track_cost if suite.unit == COST else suite().track_lead
    rows = []
    for case in product(*suite.params):
        name = ", ".join((suite.__name__, *case))
        if all(word in name for word in words) and applies(suite, case):
            ratio = measure(*case)
            rows.append((ratio, f"{ratio:8.2f} {suite.unit}: {name}"))
            print(rows[-1][1], file=sys.stderr, flush=True)
    for _, line in sorted(rows, reverse=suite.unit == COST):
        print(line, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
