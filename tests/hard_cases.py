"""Rows and centers aimed at where filters and bounds fail, as Hypothesis strategies."""

from dataclasses import dataclass

import numpy as np
from hypothesis import strategies as st


def blobs(random, n, d, k):
    centers = 10 * random.normal(size=(k, d))
    return centers[random.integers(k, size=n)] + random.normal(size=(n, d)), centers


def noise(random, n, d, k):
    return random.random((n, d)), random.random((k, d))


def lattice(random, n, d, k):
    """Exact ties, and repeated rows and centers."""
    return random.integers(4, size=(n, d)) * 1.0, random.integers(4, size=(k, d)) * 1.0


def bisectors(random, n, d, k):
    """Rows all but halfway between two centers that are each other's nearest."""
    middles = 30 * random.normal(size=(-(-k // 2), d))
    arms = random.normal(size=middles.shape)
    pair = random.integers(len(middles), size=n)
    axes = arms[pair] / np.linalg.norm(arms[pair], axis=1, keepdims=True)
    sideways = random.normal(size=(n, d)) * 10 ** random.uniform(-2, 1, (n, 1))
    sideways -= axes * (sideways * axes).sum(axis=1, keepdims=True)
    lean = random.normal(size=(n, 1)) * 10 ** random.uniform(-14, -1, (n, 1))
    centers = random.permutation(np.concatenate([middles + arms, middles - arms])[:k])
    return middles[pair] + sideways + lean * axes, centers


def near_duplicates(random, n, d, k):
    """Centers in crowds whose members differ in their last digits."""
    rows, centers = blobs(random, n, d, -(-k // random.choice([2, 20])))
    crowds = centers[random.integers(len(centers), size=k)]
    return rows, crowds + random.normal(size=(k, d)) * 10 ** random.uniform(-15, -3, (k, 1))


def line(random, n, d, k):
    """All points in line, so that the triangle inequality has no slack."""
    direction = random.normal(size=d)
    steps = random.integers(2 * k, size=n) / 2
    return np.outer(steps, direction), np.outer(random.permutation(k), direction)


def flat(random, n, d, k):
    """Near ties in a few directions, with little or nothing in the others, as in images."""
    basis = np.linalg.qr(random.normal(size=(d, min(d, 12))))[0].T
    blur = 10 ** random.uniform(-12, -1)
    return tuple(
        points @ basis + blur * random.normal(size=(len(points), d))
        for points in bisectors(random, n, len(basis), k)
    )


def byte_grid(random, n, d, k):
    """Points that the byte filter rounds without error, about an origin of zero."""
    rows, centers = (random.integers(-2, 3, size=(count, d)) * 1.0 for count in (n, k))
    rows[:, 0] = centers[:, 0] = 127
    rows[random.random(n) < 0.7] = 0
    return rows * 0.1, centers * 0.1


def islands(random, n, d, k):
    """Tight groups far apart, which no one origin suits."""
    rows, centers = bisectors(random, n, d, k)
    gap = 10 ** random.uniform(2, 7)
    return rows + gap * (rows[:, :1] > 0), centers + gap * (centers[:, :1] > 0)


def mixed_columns(random, n, d, k):
    scales = 10 ** random.uniform(-6, 4, d)
    return tuple(points * scales for points in lattice(random, n, d, k))


def heavy_tails(random, n, d, k):
    return random.standard_cauchy((n, d)), random.standard_cauchy((k, d))


def huge_rows(random, n, d, k):
    rows, centers = bisectors(random, n, d, k)
    rows[random.integers(n, size=5)] *= 10 ** random.uniform(3, 30, (5, 1))
    return rows, centers


def huge_center(random, n, d, k):
    rows, centers = bisectors(random, n, d, k)
    centers[random.integers(k)] *= 10 ** random.uniform(3, 30)
    return rows, centers


LANDSCAPES = [
    *(bisectors, near_duplicates, line, lattice, byte_grid, islands, mixed_columns),
    *(huge_rows, huge_center, heavy_tails, flat, blobs, noise),
]
# A type, an offset and a factor.
PLACES = [
    *(("f4", 0, 1), ("f4", 1e5, 1), ("f4", 0, 1e19), ("f4", 0, 1e-25), ("f4", 0, 1e-42)),
    *(("f8", 0, 1), ("f8", 1.7e9, 1), ("f8", -1e3, 1e140), ("f8", 0, 1e-148), ("f2", 0, 1)),
]


@dataclass(frozen=True)
class Case:
    landscape: object
    n: int
    d: int
    k: int
    place: tuple
    seed: int

    def make(self):
        """Rows, centers of the type that a fit would give them, and a generator to go on with."""
        random, (dtype, offset, factor) = np.random.default_rng(self.seed), self.place
        largest = min(float(np.finfo(dtype).max), 1e150) / 4
        rows, centers = (
            ((points + offset) * factor).clip(-largest, largest)
            for points in self.landscape(random, self.n, self.d, self.k)
        )
        return rows.astype(dtype), centers.astype(np.promote_types(dtype, "f4")), random


def around(*edges):
    """Sizes on and just off the edges of tiles and blocks."""
    return sorted({edge + off for edge in edges for off in (-1, 0, 1)} - {0})


def cases(n, d, k, landscapes=LANDSCAPES, places=PLACES):
    """From lists of sizes. One seed picks every part, which mixes them more evenly than Hypothesis
    does over a few dozen examples."""

    def pick(seed):
        random = np.random.default_rng(seed)
        parts = (among[random.integers(len(among))] for among in (landscapes, n, d, k, places))
        return Case(*parts, seed)

    return st.integers(0, 2**32).map(pick)


def wander(centers, rows, random, passes):
    """Centers for one pass after another. They creep, jump, and come home to their ties."""
    home = now = centers.astype(np.float64)
    k, largest = len(home), min(float(np.finfo(centers.dtype).max), 1e150) / 2
    for _ in range(passes):
        now, some = now.copy(), random.random(k) < random.choice([0.1, 1])
        match random.integers(8):
            case 0 | 1:
                now = home
            case 2 | 3:
                now[some] += (random.permutation(home) - now)[some] * 10 ** random.uniform(-9, -1)
            case 4:
                now[some] = ((now + home) / 2)[some]
            case 5:
                now[random.integers(k)] = rows[random.integers(len(rows))]
            case 6:
                swapped = random.integers(k, size=2)
                now[swapped] = now[swapped[::-1]]
            case 7:
                now[random.integers(k)] *= 10 ** random.uniform(0, 6)
        now = now.clip(-largest, largest)
        yield now.astype(centers.dtype)
