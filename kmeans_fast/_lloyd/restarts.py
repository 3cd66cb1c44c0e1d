"""Several runs, and the choice among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from operator import add
from typing import Protocol, TypeVar

import numpy as np

from kmeans_fast._base.clock import Clock
from kmeans_fast._base.types import Array
from kmeans_fast._lloyd.loop import Run
from kmeans_fast._sources.assignment import Assignment

MIXER = np.uint64(0x9E3779B97F4A7C15)  # This is 2**64 over the golden ratio, as in SplitMix64.


class Outcome(Protocol):
    inertia: float
    agreement: float


Finished = TypeVar("Finished", bound=Outcome)


def hashes_by_cluster(block: Assignment) -> Array:
    """Return, for each cluster, the sum of the hashes of its row numbers."""
    first = block.rows.start + 1
    hashes = np.arange(first, first + block.rows.n, dtype=np.uint64)
    for _ in range(2):
        hashes *= MIXER
        hashes ^= hashes >> np.uint64(29)
    sums = np.zeros(len(block.centers), np.uint64)
    np.add.at(sums, block.labels, hashes)
    return sums


def keep_one(
    run: Callable[[int], Run],
    finish: Callable[[Run], Finished],
    n_init: int,
    keep: str,
    clock: Clock,
) -> Finished:
    """Make the runs, by their numbers. Ties go to the lower inertia, then to the earlier run."""
    if n_init == 1:
        return finish(run(0))
    votes: Counter[bytes] = Counter()
    kept: dict[bytes, Finished] = {}
    for number in range(n_init):
        if number and clock.expired:
            break
        fit = finish(ended := run(number))
        # Sorted, the sums are the same for runs that differ only in how they number the clusters.
        grouping = np.sort(ended.partition.sweep(hashes_by_cluster, add)[0]).tobytes()
        del ended  # Its sums may be huge.
        votes[grouping] += 1
        if grouping not in kept or fit.inertia < kept[grouping].inertia:
            kept[grouping] = fit
        if keep == "best":
            best = min(kept, key=lambda grouping: kept[grouping].inertia)
            kept = {best: kept[best]}
    winner = max(kept, key=lambda grouping: (votes[grouping], -kept[grouping].inertia))
    if votes.total() > 1:
        kept[winner].agreement = votes[winner] / votes.total()
    return kept[winner]
