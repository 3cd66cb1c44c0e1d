"""Where plain Lloyd iterations start."""

from __future__ import annotations

from collections.abc import Callable
from math import log
from numbers import Integral
from operator import add
from typing import Any, NamedTuple

import numpy as np

from kmeans_fast._block import PIECE_ELEMENTS, Block, draw_rows
from kmeans_fast._clock import Clock
from kmeans_fast._errors import whole_number
from kmeans_fast._input import center_type
from kmeans_fast._partition import Partition
from kmeans_fast._sampling import draw_sample
from kmeans_fast._source import Source
from kmeans_fast._survey import Survey, check_values
from kmeans_fast._types import Centers, Floats, Indices, Random, frozen

STREAM_ROWS = 64  # for each seed, where k-means++ must make do with a sample


class Problem(NamedTuple):
    """Checked rows, and the number of clusters to find in them."""

    source: Source
    k: int
    clock: Clock
    checked: bool = True  # if not, labelling all rows vets their values

    def check(self) -> None:
        """Before any other use of all rows."""
        if not self.checked:
            check_values(self.source)

    @property
    def dtype(self) -> np.dtype[Any]:
        """Of the centres."""
        return center_type(self.source.dtype)


def read_random_state(seed: Any) -> Random:
    if seed is None:
        return np.random.mtrand._rand
    if isinstance(seed, np.random.RandomState | np.random.Generator):
        return seed
    if not isinstance(seed, Integral):
        raise TypeError(
            f"random_state must be an int, a RandomState, a Generator or None, not {seed!r}"
        )
    return np.random.Generator(np.random.PCG64(whole_number("random_state", seed, 0)))


class Drawn(NamedTuple):
    """The rows whose keys are least."""

    rows: Indices
    keys: Floats


def random_rows(problem: Problem, random: Random) -> Centers:
    """k different rows, each drawn in proportion to its weight (Efraimidis and Spirakis, 2006)."""
    source, k = problem.source, problem.k
    entropy = int(random.random() * 2**53)

    def draw(block: Block) -> list[Drawn]:
        generator = np.random.default_rng([entropy, block.start])
        pull = np.ones(block.n) if block.pull is None else block.pull
        rows = np.flatnonzero(pull)
        keys = generator.exponential(size=len(rows)) / pull[rows]
        least = keys.argpartition(k)[:k] if len(rows) > k else slice(None)
        return [Drawn(block.start + rows[least], keys[least])]

    if source.whole is not None and source.whole.pull is None:
        rows = np.random.default_rng(entropy).choice(source.n, k, replace=False)
    else:
        rows, keys = map(np.concatenate, zip(*source.map_reduce(draw, add), strict=True))
        rows = np.resize(rows[np.lexsort((rows, keys))[:k]], k)
    return source.take(rows).as_centers(problem.dtype)


def uniform_points(problem: Problem, random: Random) -> Centers:
    """In the box that bounds the rows that have weight."""

    def box(block: Block) -> Survey:
        if block.pull is None:
            return Survey.of(block)
        found = Survey(np.full(block.d, np.inf), np.full(block.d, -np.inf), 0)
        for first, piece in block.pieces(block.row_size):
            piece = piece.take(np.flatnonzero(block.pull[first : first + piece.n]))
            found = found.merge(Survey.of(piece)) if piece.n else found
        return found

    source = problem.source
    least, greatest, _ = source.map_reduce(box, Survey.merge)
    space, centers = source.setting.space, np.empty((problem.k, source.d), problem.dtype)
    if space.unit:  # Lengths must not matter, so the box is that of unit rows with these signs.
        least, greatest = np.where(least < 0, -1.0, 0.0), np.where(greatest > 0, 1.0, 0.0)
    for part in np.array_split(centers, min(problem.k, 1 + centers.size // PIECE_ELEMENTS)):
        points = least + (greatest - least) * random.random(part.shape)
        part[:] = space.tidy(space.unscaled(points), problem.dtype)
    return frozen(centers)


def spread_rows(block: Block, k: int, trials: int, random: Random, clock: Clock) -> Indices:
    """Greedy k-means++. It takes the same draws as scikit-learn does."""
    uniforms = random.random(1 + (k - 1) * trials)
    if block.pull is None:
        first = int(uniforms[0] * block.n)
    else:
        first = int(draw_rows(block.pull, uniforms[:1])[0])
    chosen = block.spread_seeds(first, uniforms[1:].reshape(k - 1, trials), clock)
    if len(chosen) < k and clock.expired:
        shares = np.ones(block.n) if block.pull is None else block.pull
        chosen += draw_rows(shares, uniforms[len(chosen) - k :]).tolist()
    return np.array(chosen + [first] * (k - len(chosen)))


def usual_trials(k: int) -> int:
    return 2 + int(log(k))


def plus_plus(problem: Problem, random: Random) -> Centers:
    source, k = problem.source, problem.k
    block = source.whole or draw_sample(source, STREAM_ROWS * (k + 100), random)
    return block.take(spread_rows(block, k, usual_trials(k), random, problem.clock)).as_centers(
        problem.dtype
    )


Start = Callable[[Problem, Random], Centers | Partition]


class OwnStart(NamedTuple):
    """An `init` for the estimators, which draw their starts as scikit-learn does."""

    start: Start


STARTS: dict[str, Start] = {
    "k-means++": plus_plus,
    "random": random_rows,
    "uniform": uniform_points,
}
