"""What the tests of the kernels share: sizes on the edges, and comparisons with brute force."""

import numpy as np
from hard_cases import around, wander
from hypothesis import settings
from hypothesis import strategies as st

from kmeans_fast._core import L2, Coordinates, DensePoints

MANY = settings(max_examples=max(150, settings.default.max_examples))  # where examples are cheap
THREADS = st.sampled_from([1, 2, 5])
NARROW = [1, 2, 3, 4, 5, *around(8, 16)]
WIDE = around(4, 32, 64, 128)


def rows_of(data, n_threads=1, divisors=None, unit=False, norm=L2):
    return DensePoints(data, Coordinates(divisors, unit, norm), n_threads)


def brute_force(rows, centers):
    labels = np.full(len(rows.data), -1, np.int32)
    rows.label(centers, labels)
    return labels


def wrong_labels(row_filter, rows, passes):
    """How many, over all passes. Labels go now into a new array, and now over the old ones."""
    wrong, before = 0, None
    for number, centers in enumerate(passes):
        labels = before if number % 3 == 2 else np.full(len(rows.data), -1, np.int32)
        row_filter.assign(centers, before, labels)
        wrong += np.count_nonzero(labels != brute_force(rows, centers))
        before = labels
    return wrong


def check_filter(make_filter, case, n_threads, norm=L2):
    data, centers, random = case.make()
    divisors = 2 ** random.uniform(0, 3, case.d) if random.random() < 0.15 else None
    passes = [centers, *wander(centers, data, random, 6)][:: random.choice([1, -1])]
    unit = random.random() < 0.15 and all(centers.any(axis=1).all() for centers in passes)
    data = data if random.random() < 0.8 else data.copy("F")
    rows = rows_of(data, n_threads, divisors, unit and norm == L2, norm)
    assert wrong_labels(make_filter(rows, random), rows, passes) == 0
