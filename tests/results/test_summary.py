"""`fit.summary()`, and how tables print."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose

import kmeans_fast as kf
from kmeans_fast._base.table import Table, width_of

ROWS = np.array([[1.0, 10], [2, 10], [3, 10], [10, 50]])


def summary_of(columns, **options):
    return kf.kmeans(pd.DataFrame(ROWS, columns=columns), 2, init=ROWS[2:], **options).summary()


@pytest.mark.parametrize("scale", [None, "standard"])
def test_frames_accept_it_in_the_users_units(scale):
    table = pickle.loads(pickle.dumps(summary_of(["a", "b"], scale=scale)))
    assert list(pl.DataFrame(table).columns) == ["cluster", "size", "share", "a", "b"]
    frame = pd.DataFrame(table).set_index("cluster")
    assert frame.index.tolist() == ["0", "1", "all"]
    assert_allclose(frame, [[3, 0.75, 2, 10], [1, 0.25, 10, 50], [4, 1, 4, 20]])


@pytest.mark.parametrize("metric", ["euclidean", "manhattan"])
def test_weights_set_the_shares_and_the_mean(metric):
    table = summary_of(["a", "b"], sample_weight=[1, 0, 1, 6], metric=metric)
    assert table["size"].tolist() == [3, 1, 4]
    assert table["weight"].tolist() == [2, 6, 8]
    assert table["share"].tolist() == [0.25, 0.75, 1]
    assert table["a"][-1] == 8


def test_clashing_names_lose_no_column():
    table = summary_of(["size", "share"])
    assert list(table) == ["cluster", "size_", "share_", "size", "share"]
    assert repr(table).splitlines()[1].split() == ["0", "3", "75.0%", "2", "10"]
    assert list(summary_of(["size", "size_"]))[1] == "size__"
    assert list(summary_of(["a", "a"]))[3:] == ["a", "a_"]


def test_users_text_stays_text():
    table = summary_of(["<script>&", "two\nlines"])
    assert "&lt;script&gt;&amp;" in table._repr_html_()
    assert "<script>" not in table._repr_html_()
    assert repr(table).splitlines()[0].endswith(r"<script>&  two\nlines")


@pytest.mark.parametrize(
    ("values", "shown"),
    [
        ([40.7512, 40.7701], ["40.7512", "40.7701"]),
        ([1.7e9 + 0.5, 1.7e9 + 3], ["1,700,000,000.50", "1,700,000,003.00"]),
        ([0.3, 0.1 + 0.2], ["0.3000", "0.3000"]),
        ([-1e-9, 12.5], ["0.00", "12.50"]),
        ([1e-30, 2e-30], ["1.000e-30", "2.000e-30"]),
        ([np.nan, 0], ["nan", "0"]),
        ([12345, 6], ["12,345", "6"]),
    ],
)
def test_numbers_have_the_digits_that_tell_them_apart(values, shown):
    assert repr(Table({"x": values})).split()[1:] == shown


def test_wide_table_wraps_with_its_first_column(monkeypatch):
    monkeypatch.setenv("COLUMNS", "40")
    text = repr(Table({"k": [1, 2], **{f"年齢 {j}": [j, -j] for j in range(12)}}))
    parts = [part.splitlines() for part in text.split("\n\n")]
    assert text.count("年齢") == 12
    for lines in parts:
        assert [line[0] for line in lines] == ["k", "1", "2"]
        assert len(set(map(width_of, lines))) == 1
        assert width_of(lines[0]) <= 40


def test_huge_table_shows_its_ends():
    table = Table({f"c{j}": np.arange(900) for j in range(500)})
    for text in repr(table), table._repr_html_():
        assert [word in text for word in ("c499", "899", "c250", "...")] == [1, 1, 0, 1]
