"""The examples that hand our centers to other libraries."""

import runpy
from pathlib import Path

import numpy as np
import pytest

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_the_mixture_starts_close_to_its_end():
    example = runpy.run_path(str(EXAMPLES / "gaussian_mixture.py"), run_name="__main__")
    mixture = example["mixture"]
    assert mixture.converged_
    assert mixture.n_iter_ <= 5
    np.testing.assert_allclose(mixture.means_, mixture.means_init, atol=0.3)
    np.testing.assert_allclose(mixture.weights_, 1 / 12, atol=0.01)


def test_the_faiss_index_encodes_as_well_as_with_its_own_training():
    pytest.importorskip("faiss")
    example = runpy.run_path(str(EXAMPLES / "faiss_index.py"), run_name="__main__")
    X, ours, theirs = example["X"], example["index"], example["empty_index"](16, 32, 4)
    theirs.train(X)
    errors = [np.square(index.sa_decode(index.sa_encode(X)) - X).sum() for index in (ours, theirs)]
    assert errors[0] < 1.01 * errors[1]
