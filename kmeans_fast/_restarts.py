"""Several runs, and the choice among them."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from operator import add

import numpy as np

from kmeans_fast._block import Block
from kmeans_fast._clock import Clock
from kmeans_fast._fit import Fit
from kmeans_fast._source import Source
from kmeans_fast._types import Array, Centers

MIXER = np.uint64(0x9E3779B97F4A7C15)  # 2**64 over the golden ratio


def fingerprint(source: Source, centers: Centers) -> bytes:
    """The same for runs that group the rows alike, however they number the clusters."""

    def sum_hashes(block: Block) -> Array:
        hashes = np.arange(block.start + 1, block.start + block.n + 1, dtype=np.uint64)
        for _ in range(2):
            hashes *= MIXER
            hashes ^= hashes >> np.uint64(29)
        sums = np.zeros(len(centers), np.uint64)
        np.add.at(sums, block.labelled(centers), hashes)
        return sums

    return np.sort(source.map_reduce(sum_hashes, add)).tobytes()


def keep_one(
    source: Source, run: Callable[[int], Fit], n_init: int, keep: str, clock: Clock
) -> Fit:
    """`run` gets each run's number, and must leave its labels in the source. Ties go to the lower
    inertia, and then to the earlier run."""
    if n_init == 1:
        return run(0)
    votes: Counter[bytes] = Counter()
    kept: dict[bytes, Fit] = {}
    for number in range(n_init):
        if number and clock.expired:
            break
        fit = run(number)
        partition = fingerprint(source, fit.model._centers)
        votes[partition] += 1
        if partition not in kept or fit.inertia < kept[partition].inertia:
            kept[partition] = fit
        if keep == "best":
            best = min(kept, key=lambda partition: kept[partition].inertia)
            kept = {best: kept[best]}
    winner = max(kept, key=lambda partition: (votes[partition], -kept[partition].inertia))
    if votes.total() > 1:
        kept[winner].agreement = votes[winner] / votes.total()
    return kept[winner]
