"""The one check of the rows' values, and what it learns on the way."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from kmeans_fast._input import LARGEST_VALUE, SMALLEST_SPREAD
from kmeans_fast._types import Array, Floats, Indices

if TYPE_CHECKING:
    from kmeans_fast._block import Block
    from kmeans_fast._source import Source

COLUMNS_SHOWN = 10
GLANCED_ELEMENTS = 8192


class BadValues(ValueError):
    """Some of the rows' values are out of range."""


class Survey(NamedTuple):
    least: Floats  # of each column, after scaling
    greatest: Floats
    n_pulling: int  # rows that can move a centre

    @staticmethod
    def of(block: Block) -> Survey:
        least, greatest = block.extremes()
        if not -LARGEST_VALUE <= least.min() <= greatest.max() <= LARGEST_VALUE:
            return Survey(least * np.nan, greatest, 0)
        pull = block.pull
        return Survey(least, greatest, block.n if pull is None else int(np.count_nonzero(pull)))

    @property
    def spread(self) -> float:
        return float((self.greatest - self.least).max())

    def merge(self, other: Survey) -> Survey:
        return Survey(
            np.minimum(self.least, other.least),
            np.maximum(self.greatest, other.greatest),
            self.n_pulling + other.n_pulling,
        )


class Faults(NamedTuple):
    first_row: float  # infinite if there is none
    counts: Indices  # for each column

    def merge(self, other: Faults) -> Faults:
        return Faults(min(self.first_row, other.first_row), self.counts + other.counts)


def check_values(source: Source) -> Survey:
    survey = source.survey
    if np.isnan(survey.least[0]):
        refuse_values(source)
    return survey


def check_for_fitting(source: Source, labels_first: bool) -> bool:
    """Returns whether it checked every value. If not, labelling the rows vets them on the way."""
    if labels_first and source.whole is not None and source.whole.vets_as_it_labels:
        step = source.n * source.whole.row_size // GLANCED_ELEMENTS
        glance = Survey.of(source.whole.take(slice(None, None, step))) if step > 16 else None
        if glance and glance.n_pulling and glance.spread >= SMALLEST_SPREAD:
            return False
    survey = check_values(source)
    if 0 < survey.spread < SMALLEST_SPREAD and not source.setting.space.unit:
        raise ValueError(
            f"the rows of X differ by only {survey.spread:g}; their spread must be 0 or at least "
            f"{SMALLEST_SPREAD:g}. Multiply X by a large number"
        )
    if survey.n_pulling == 0:
        zeros = ", or the row is all zeros" if source.setting.space.unit else ""
        raise ValueError(
            f"no row can move a centre: "
            f"every sample_weight is zero or under {SMALLEST_SPREAD:g}{zeros}"
        )
    return True


def check_suspects(source: Source) -> None:
    """After labelling."""
    if source.whole is not None and source.whole.suspect:
        check_values(source)


def refuse_values(source: Source) -> None:
    """Raise an error that says which values are out of range, if any is."""
    kinds: dict[str, Callable[[Floats], Array]] = {
        "NaN (missing values)": np.isnan,
        "infinity": np.isinf,
        f"values beyond {LARGEST_VALUE:g} in magnitude": is_too_large,
    }
    for kind, test in kinds.items():
        faults = source.map_reduce(lambda block: block.faults(test), Faults.merge)  # noqa: B023
        if faults.first_row < np.inf:
            columns = np.flatnonzero(faults.counts)
            counts = ", ".join(
                f"{faults.counts[j]} in column {source.columns[j]!r}"
                if source.columns
                else f"{faults.counts[j]} in column {j}"
                for j in columns[:COLUMNS_SHOWN]
            )
            if len(columns) > COLUMNS_SHOWN:
                counts += f", and some in {len(columns) - COLUMNS_SHOWN} more columns"
            remedy = "fill the gaps" if test is np.isnan else "replace those values"
            raise BadValues(
                f"X has {kind}, first in row {faults.first_row}: {counts}. "
                f"Drop those rows, or {remedy}"
            )


def is_too_large(values: Floats) -> Floats:
    return np.abs(values) > LARGEST_VALUE  # type: ignore[return-value]
