"""Find the cheapest way to cut sorted values into runs, when every run pays a penalty.

This is the core of exact k-means in one dimension. A run's cost is the weighted sum of its values' squared
distances to their mean. Dynamic programming finds the best cutting of each prefix of the values from the
best place for its last cut. Once a later cut beats an earlier one, it does so for every longer prefix, so
the candidates can be kept in a queue. This is Hirschberg and Larmore's algorithm for the concave
least-weight subsequence.

Costs taken from prefix sums would lose their digits to cancellation. Here a run's moments come from joining
shorter runs, and a join adds only positive numbers. Each cost is therefore accurate at its own magnitude,
whatever lies around it.
"""

cimport cython
from cpython.exc cimport PyErr_CheckSignals

from kmeans_fast._native.runner cimport allocate

import numpy as np


cdef extern from * nogil:
    int leading_zeros "__builtin_clzll"(unsigned long long)

cdef enum:
    VALUES_BETWEEN_CHECKS = 1 << 19  # Ctrl-C is checked after this many values.

cdef struct Run:
    double weight
    double head  # This is the distance from the run's first value to its mean.
    double tail  # This is the distance from its mean to its last value.
    double cost

cdef struct Prefix:
    # This describes the best cutting of the values before some place.
    # Penalties are kept out of the cost, because a large one would swamp it.
    double cost
    Py_ssize_t n_runs
    Py_ssize_t last_cut

cdef struct Candidate:
    Py_ssize_t cut
    Py_ssize_t first_prefix  # It is the best last cut from this prefix on.


cdef inline int bit_length(Py_ssize_t number) noexcept nogil:
    """Return the number of binary digits of a positive number."""
    return 64 - leading_zeros(number)


@cython.final
cdef class Line:
    """A set of n values in rising order, with tables that give the cost of any run quickly.

    `gaps` (n - 1,) holds the differences between neighbors, and `weights` (n,) is positive. Both are
    float64. A cut at i falls between values i - 1 and i.

    The values are divided into blocks. A run that crosses blocks is the end of one block, some whole
    blocks, and the start of another. A disjoint sparse table gives any range of whole blocks in two pieces.
    """

    cdef const double[::1] gaps, weights
    cdef readonly Py_ssize_t n
    cdef list memory
    cdef int block_bits
    cdef Py_ssize_t n_blocks
    cdef Run* from_block_start  # (n,): the run from the start of each value's block up to that value.
    cdef Run* to_block_end  # (n,): the run from each value to the end of its block.
    cdef Run* to_middle  # (levels, n_blocks): the disjoint sparse table. Level 0 holds the blocks.
    cdef Prefix* best  # (n + 1,).
    cdef Candidate* queue  # (n + 1,): the entries from `front` to `back`, inclusive, are in use.
    cdef Py_ssize_t front, back

    def __init__(self, const double[::1] gaps not None, const double[::1] weights not None):
        self.gaps, self.weights, self.n, self.memory = gaps, weights, len(weights), []
        # Blocks about as long as the table is deep keep its size linear.
        self.block_bits = bit_length(self.n) // 4
        self.n_blocks = self.n >> self.block_bits
        cdef int levels = bit_length(self.n_blocks) + 1
        self.from_block_start = <Run*>allocate(self.memory, self.n, sizeof(Run))
        self.to_block_end = <Run*>allocate(self.memory, self.n, sizeof(Run))
        self.to_middle = <Run*>allocate(self.memory, levels * self.n_blocks, sizeof(Run))
        self.best = <Prefix*>allocate(self.memory, self.n + 1, sizeof(Prefix))
        self.queue = <Candidate*>allocate(self.memory, self.n + 1, sizeof(Candidate))
        for first in range(0, self.n, <int>VALUES_BETWEEN_CHECKS):
            with nogil:
                self.sum_blocks(first, min(first + VALUES_BETWEEN_CHECKS, self.n))
            PyErr_CheckSignals()
        for level in range(1, levels):
            with nogil:
                self.sum_level(level)
            PyErr_CheckSignals()

    cdef inline Run single(self, Py_ssize_t i) noexcept nogil:
        """Return the run that holds only value `i`."""
        return Run(weight=self.weights[i], head=0, tail=0, cost=0)

    cdef inline Run join(self, Run left, Py_ssize_t cut, Run right) noexcept nogil:
        """Return the run made of two adjacent runs, where `right` starts at value `cut`.

        The cost grows by the squared distance between their means, times the product of their weights over
        the sum of their weights.
        """
        cdef double apart = left.tail + self.gaps[cut - 1] + right.head
        cdef double weight = left.weight + right.weight, each = 1 / weight
        cdef double rise = apart * (right.weight * each), fall = apart * (left.weight * each)
        return Run(
            weight=weight, head=left.head + rise, tail=right.tail + fall,
            cost=left.cost + right.cost + rise * apart * left.weight,
        )

    cdef void sum_blocks(self, Py_ssize_t start, Py_ssize_t stop) noexcept nogil:
        """Fill `from_block_start`, `to_block_end` and level 0 of the table for the values in [start, stop).
        """
        cdef Py_ssize_t length = 1 << self.block_bits, first
        for first from start <= first < stop by length:
            last = min(first + length, stop) - 1
            self.from_block_start[first], self.to_block_end[last] = self.single(first), self.single(last)
            for i in range(first + 1, last + 1):
                j = first + last - i
                self.from_block_start[i] = self.join(self.from_block_start[i - 1], i, self.single(i))
                self.to_block_end[j] = self.join(self.single(j), j + 1, self.to_block_end[j + 1])
            if last - first + 1 == length:
                self.to_middle[first >> self.block_bits] = self.to_block_end[first]

    cdef void sum_level(self, int level) noexcept nogil:
        """Store, for each block, the run between it and the middle of its group of 2**level blocks."""
        cdef Py_ssize_t half = <Py_ssize_t>1 << (level - 1), middle
        cdef Run* blocks = self.to_middle
        cdef Run* runs = blocks + level * self.n_blocks
        for middle from half <= middle < self.n_blocks by 2 * half:
            runs[middle - 1], runs[middle] = blocks[middle - 1], blocks[middle]
            for block in range(middle - 2, middle - half - 1, -1):
                runs[block] = self.join(blocks[block], (block + 1) << self.block_bits, runs[block + 1])
            for block in range(middle + 1, min(middle + half, self.n_blocks)):
                runs[block] = self.join(runs[block - 1], block << self.block_bits, blocks[block])

    cdef inline Run run(self, Py_ssize_t first, Py_ssize_t end) noexcept nogil:
        """Return the run of the values in [first, end)."""
        cdef int bits = self.block_bits
        # These bound the whole blocks.
        cdef Py_ssize_t low = (first >> bits) + 1, high = ((end - 1) >> bits) - 1, i
        if high + 2 == low:
            left = self.single(first)
            for i in range(first + 1, end):
                left = self.join(left, i, self.single(i))
            return left
        left, right = self.to_block_end[first], self.from_block_start[end - 1]
        if low > high:
            return self.join(left, low << bits, right)
        if low == high:
            return self.join(self.join(left, low << bits, self.to_middle[low]), (low + 1) << bits, right)
        level = bit_length(low ^ high)
        runs = self.to_middle + level * self.n_blocks
        left = self.join(left, low << bits, runs[low])
        right = self.join(runs[high], (high + 1) << bits, right)
        return self.join(left, high >> (level - 1) << (level - 1) << bits, right)

    cdef inline bint pays(self, Run left, Py_ssize_t cut, Py_ssize_t end, double price) noexcept nogil:
        """Return whether cutting `left` off a run that goes on to `end` saves more than `price`."""
        cdef Run right = self.run(cut, end)
        left.cost = right.cost = 0
        return self.join(left, cut, right).cost > price

    cdef inline void offer(self, Py_ssize_t cut, double penalty) noexcept nogil:
        """Add `cut` to the queue of candidates, if it is the best last cut for any longer prefix.

        Candidates that it beats from their very first prefix are dropped from the back. The first prefix at
        which it beats the remaining rival is then found by doubling steps and bisection. It is known to
        lose at the prefix `loses`, and in the end to win at `wins`.
        """
        cdef Py_ssize_t step = 1
        while True:
            rival = self.queue[self.back]
            between, loses = self.run(rival.cut, cut), max(rival.first_prefix, cut + 1)
            price = self.best[cut].cost - self.best[rival.cut].cost - between.cost
            price += penalty * (self.best[cut].n_runs - self.best[rival.cut].n_runs)
            if not self.pays(between, cut, loses, price):
                break
            if self.back == self.front:
                self.queue[self.back] = Candidate(cut, loses)
                return
            self.back -= 1
        # A cut usually takes over just after its rival does, or else never, so those cases come first.
        wins = min(loses + 1, self.n)
        while not self.pays(between, cut, wins, price):
            if step == 1 and not self.pays(between, cut, self.n, price):
                return
            step *= 2
            loses, wins = wins, min(wins + step, self.n)
        while wins - loses > 1:
            step = (loses + wins) // 2
            if self.pays(between, cut, step, price):
                wins = step
            else:
                loses = step
        self.back += 1
        self.queue[self.back] = Candidate(cut, wins)

    cdef void extend(self, Py_ssize_t start, Py_ssize_t stop, double penalty) noexcept nogil:
        """Find the best cutting of each prefix whose length is in (start, stop]."""
        for end in range(start + 1, stop + 1):
            if self.front < self.back and self.queue[self.front + 1].first_prefix <= end:
                self.front += 1
            cut = self.queue[self.front].cut
            cost = self.best[cut].cost + self.run(cut, end).cost
            self.best[end] = Prefix(cost, self.best[cut].n_runs + 1, cut)
            if end < self.n:
                self.offer(end, penalty)

    def cut(self, double penalty):
        """Return the cuts that minimize the cost plus `penalty` for each run, and that cost without
        penalties.

        The cuts are (n_runs + 1,) intp, and rise from 0 to n.
        """
        cdef Py_ssize_t cut = self.n
        self.best[0], self.queue[0], self.front, self.back = Prefix(0, 0, 0), Candidate(0, 1), 0, 0
        for first in range(0, self.n, <int>VALUES_BETWEEN_CHECKS):
            with nogil:
                self.extend(first, min(first + VALUES_BETWEEN_CHECKS, self.n), penalty)
            PyErr_CheckSignals()
        found = np.empty(self.best[self.n].n_runs + 1, np.intp)
        cdef Py_ssize_t[::1] cuts = found
        for place in range(self.best[self.n].n_runs, -1, -1):
            cuts[place], cut = cut, self.best[cut].last_cut
        return found, self.best[self.n].cost

    def cost(self, const Py_ssize_t[::1] cuts not None):
        """Return the total cost of the runs between `cuts`, a rising (n_runs + 1,) intp array."""
        cdef double total = 0
        for i in range(len(cuts) - 1):
            total += self.run(cuts[i], cuts[i + 1]).cost
        return total

    def prefix_costs(self, double penalty):
        """Return the least cost plus penalties of the first 0, 1, ..., n values, as (n + 1,) float64."""
        self.cut(penalty)
        found = np.empty(self.n + 1)
        cdef double[::1] totals = found
        for end in range(self.n + 1):
            totals[end] = self.best[end].cost + penalty * self.best[end].n_runs
        return found


def summarize(
    const double[::1] gaps not None, const double[::1] weights not None, const Py_ssize_t[::1] cuts not None
):
    """Return the weight, head and tail of each run between the cuts, as three (n_runs,) float64 arrays.

    The head is the distance from a run's first value to its mean, and the tail from its mean to its last
    value. `gaps` (n - 1,) and `weights` (n,) are as for `Line`, and `cuts` is (n_runs + 1,) intp.
    """
    found = np.empty((3, len(cuts) - 1))
    cdef double[:, ::1] out = found
    with nogil:
        for run in range(out.shape[1]):
            weight, length, head, tail = weights[cuts[run]], 0, 0, 0
            for i in range(cuts[run] + 1, cuts[run + 1]):
                length += gaps[i - 1]
                head += length * weights[i]
                tail += gaps[i - 1] * weight
                weight += weights[i]
            out[0, run], out[1, run], out[2, run] = weight, head / weight, tail / weight
    return tuple(found)
