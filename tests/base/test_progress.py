"""The progress bar shows when it is wanted, and leaves no trace."""

import io
import subprocess
import sys
from contextlib import redirect_stderr

import numpy as np
import pytest

import kmeans_fast as kf
from kmeans_fast._base import clock

X = np.random.default_rng(0).random((200, 2))


class Terminal(io.StringIO):
    def isatty(self):
        return True


class Notebook(io.StringIO):
    __module__ = "ipykernel.iostream"


def shown(stream, call=kf.kmeans, k=3, **options):
    with redirect_stderr(stream):
        call(X, k, random_state=0, **options)
    return stream.getvalue()


@pytest.fixture
def slow(monkeypatch):
    """Every call counts as a long one."""
    monkeypatch.setattr(clock, "QUIET_SECONDS", 0)


@pytest.mark.parametrize(
    ("stream", "progress", "expected"),
    [
        (Terminal, None, True),
        (Notebook, None, True),
        (io.StringIO, None, False),
        (Terminal, False, False),
        (io.StringIO, True, True),
    ],
)
@pytest.mark.parametrize(("call", "k"), [("kmeans", 3), ("choose_k", range(2, 5))])
@pytest.mark.filterwarnings("ignore::kmeans_fast.KMeansWarning")
def test_who_sees_a_long_call(slow, stream, progress, expected, call, k):
    assert ("k-means" in shown(stream(), getattr(kf, call), k, progress=progress)) == expected


def test_short_call_shows_nothing(monkeypatch):
    monkeypatch.setattr(clock, "monotonic", lambda: 0.0)
    assert shown(Terminal()) == ""


def test_late_bar_counts_from_the_start_of_the_call():
    with redirect_stderr(Terminal()), clock.Clock(None) as timer:
        timer.tick("seeding")
        timer.began -= 65
        timer.prefix = "run 2 of 3, "
        timer.tick("iterating", 1.5)
        assert "2 steps in 01:05, run 2 of 3, iterating, inertia 1.5" in str(timer.bar)


def test_bar_is_wiped_after_an_error():
    with redirect_stderr(Terminal()) as stream, pytest.raises(ZeroDivisionError):
        kf.kmeans(X, 3, progress=True, callback=lambda step: 1 / 0)
    assert stream.getvalue().endswith(" \r")


def test_without_tqdm_only_an_explicit_request_fails(slow, monkeypatch):
    monkeypatch.setitem(sys.modules, "tqdm", None)
    assert shown(Terminal()) == ""
    with pytest.raises(ImportError, match="extra 'progress'"):
        shown(Terminal(), progress=True)


def test_odd_streams_are_not_terminals():
    closed = io.StringIO()
    closed.close()
    for stream in None, closed, object():
        with redirect_stderr(stream):
            assert not clock.is_interactive()


def test_bar_changes_nothing_in_the_process():
    script = """
import multiprocessing, threading, kmeans_fast as kf
kf.kmeans([1, 2, 9], 2, progress=True)
assert multiprocessing.get_start_method(allow_none=True) is None
assert threading.active_count() == 1
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True)
    assert (result.returncode, result.stdout) == (0, b""), result.stderr


def test_progress_must_be_a_flag():
    with pytest.raises(TypeError, match="progress must be True, False or None"):
        kf.kmeans(X, 3, progress="yes")
