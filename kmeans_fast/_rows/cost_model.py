"""What each method of labelling dense rows costs, by counted work and by the processor's speeds.

A cost is in nanoseconds for one row, on one core of the processor on which the speeds were
measured. Only their ratios matter. Nothing is timed during a fit, so a fit always takes the same
course. There are k centers and d columns, and doubts are distances that a row has rechecked.
"""

from math import log
from typing import NamedTuple


class Speeds(NamedTuple):
    """The times of one instruction set's steps. All but the last two are for each column."""

    lanes: int  # A vector holds this many floats.
    float_dot: float  # The float32 filter measures a pair.
    byte_dot: float  # The int8 filter measures a pair within a panel.
    single_dot: float  # The int8 filter measures a pair on its own.
    exact: float  # A pair gets the canonical distance.
    read: float  # A row is read and centered.
    quantize: float  # A row is read, centered and rounded to bytes.
    bound: float  # An int8 dot product is turned into a bound.
    listing: float  # A query lists a row's candidates.

    def brute_pass(self, k: int, d: int) -> float:
        return self.read * d + k * (self.exact * d / 2 + EXACT_PAIR)

    def brute_ranking(self, k: int, count: int) -> float:
        """Return the cost of the centers that enter a row's list of nearest, and drop out again."""
        return count * log(k / count) * INSERTION * count.bit_length()

    def doubts(self, count: float, d: int) -> float:
        return count * (self.exact * d + DOUBT)

    def float_pass(self, d: int, examined: float, work: float) -> float:
        """Return the cost if a share of the rows is examined, with `work` multiply-adds a row."""
        return examined * (FLOAT_ROW + self.read * d) + work * self.float_dot

    def panels(self, k: int, d: int) -> float:
        """Return the cost of measuring a quantized row against all centers."""
        return -(-k // self.lanes) * self.lanes * (self.byte_dot * d + self.bound)

    def query_pass(self, k: int, d: int) -> float:
        return self.listing + self.quantize * d + self.panels(k, d)

    def single(self, d: int) -> float:
        return self.single_dot * d + SINGLE

    def by_heads(self, k: int, d: int, n_components: int, singles: float) -> float:
        """Return the cost of what leading components do in place of `panels`."""
        head = HEAD_ROW + self.panels(n_components, d) + self.quantize * n_components
        return head + self.panels(k, n_components) + singles * self.single(d)

    def finding_components(self, k: int, d: int, count: int) -> float:
        """Return the whole cost of a basis: its sketch, Gram-Schmidt, and the centers' heads."""
        sketch = min(k, 8 * count) * 4 * self.float_dot
        return FILTER_CALL + count * d * (sketch + count * self.exact + k * self.byte_dot)

    def pair_pass(self, k: int, d: int, in_panels: float, singly: float) -> float:
        """Return the cost under Elkan's bounds, given the shares of the pairs that are measured."""
        measuring = in_panels * self.panels(k, d) + singly * k * self.single(d)
        return PAIR_ROW + STREAMED_BYTE * (d + k) + measuring

    def group_pass(self, k: int, d: int, in_panels: float, is_cached: bool) -> float:
        """Return the cost under Yinyang's bounds, given the share of the pairs that is measured."""
        reading = (STREAMED_BYTE if is_cached else self.quantize) * d
        return GROUP_ROW + reading + in_panels * (self.panels(k, d) + k * GROUP_PAIR)


# The x86 speeds were measured on a Zen 5. With 8 lanes, the last two are set by where the filters
# break even on a Zen 3. Arm's are estimates, from the width of its vectors.
SPEEDS = {
    "avx512vnni": Speeds(16, 0.0078, 0.0025, 0.006, 0.11, 0.22, 0.15, 0.11, 70),
    "avx512bw": Speeds(16, 0.0078, 0.0031, 0.007, 0.11, 0.22, 0.19, 0.11, 70),
    "avxvnni": Speeds(8, 0.0156, 0.0050, 0.008, 0.13, 0.27, 0.25, 0.35, 105),
    "avx2": Speeds(8, 0.0156, 0.0056, 0.009, 0.13, 0.27, 0.30, 0.35, 105),
    "neondot": Speeds(4, 0.0312, 0.0090, 0.016, 0.25, 0.45, 0.60, 0.50, 105),
    "baseline": Speeds(4, 0.0400, float("inf"), float("inf"), 0.25, 0.45, 0.60, 0.50, 105),
}
# These steps wait on branches or on memory, so they take the same time on any instruction set.
FLOAT_ROW = 10  # The float32 filter examines a row.
PAIR_ROW = 70  # The int8 filter picks a row's candidates under Elkan's bounds.
GROUP_ROW = 52  # It does so under Yinyang's bounds, which list no centers.
HEAD_ROW = 80  # Leading components find a row's guess, and list the centers that are left.
EXACT_PAIR = 1.5  # Brute force compares one distance.
INSERTION = 6  # A center enters a sorted list. This is for each doubling of its length.
DOUBT = 20  # A doubtful center is found and fetched.
SINGLE = 2.5  # A due center is listed, and its bound is stored.
GROUP_PAIR = 0.3  # Yinyang's queues and bounds add this much for each pair that is measured.
STREAMED_BYTE = 0.04  # A byte comes from main memory.
PACKED_VALUE = 0.5  # One coordinate of a center is prepared for a filter.
FILTER_CALL = 3000  # A filter is set up, however few the rows and centers.
FILTER_CHANGE = 200_000  # A run changes its filter: it probes, allocates and orders the centers.

# In the average pass of a run, the methods do these shares of a full pass's work. They are the
# middle of what was counted over 20 iterations on images and on embeddings.
USUAL_PASSES = 20
USUAL_EXAMINED = 0.6  # Hamerly's bounds leave this share of the rows.
USUAL_IN_GROUPS = 0.4  # Yinyang's leave this share of the pairs.
USUAL_IN_PANELS, USUAL_SINGLY = 0.12, 0.04  # Elkan's leave these.
USUAL_DOUBTS = 0.3  # This share of the first pass's doubts comes up.
