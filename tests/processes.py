"""Running a test's script in an interpreter of its own."""

import os
import subprocess
import sys
from pathlib import Path
from textwrap import dedent

import pytest

import kmeans_fast as kf
from kmeans_fast._native import runner

needs_openmp = pytest.mark.skipif(not runner.has_openmp(), reason="built without OpenMP")

PRELUDE = """
import os, signal, sys
import numpy as np

X = np.random.default_rng(0).normal(size=(30_000, 8))

def fit(n_threads=3):
    import kmeans_fast as kf
    return kf.kmeans(X, 40, init=X[:40], max_iter=3, n_threads=n_threads).inertia

def in_child(function):
    if (child := os.fork()) == 0:
        signal.alarm(250)  # A hang must leave no process behind.
        os._exit(0 if function() else 1)
    return os.waitpid(child, 0)[1] == 0
"""


def run_script(script, **environment):
    """In a new interpreter, whose output goes into pipes."""
    return subprocess.run(
        [sys.executable, "-c", PRELUDE + dedent(script)],
        cwd=Path(kf.__file__).parents[1],
        env={**os.environ, "PYTHONPATH": str(Path(__file__).parent), **environment},
        capture_output=True,
        text=True,
        timeout=900,
    )


def check_script(script, **environment):
    done = run_script(script, **environment)
    assert done.returncode == 0, done.stderr
    return done
