"""Each form of input, against a clean array of the same values."""

from functools import cache, partial
from importlib import import_module

import numpy as np

import kmeans_fast as kf

from .sweep import COMMON_SHAPES, COST, blobs, distinct_rows, our_lloyd, seconds

JOBS = ("lloyd", "defaults", "assign", "predict", "transform")
ARRAYS = ("float16", "uint8", "int64", "Fortran", "strided")
FRAMES = ("pandas", "Polars", "pandas float64", "Polars float64")
MAX_DISTANCES = 4_000_000  # in the result of `transform`


@cache
def whole_numbers(shape):
    """Rows that every form holds exactly, and a start."""
    n, d, k = COMMON_SHAPES[shape]
    X = np.rint(128 + 40 * blobs(n, d) / blobs(n, d).std()).clip(0, 255)
    return X, distinct_rows(X, k)


def in_form(form, X):
    """Return the values in this form, the type of the clean array, and the options they need."""
    if form in FRAMES:
        library, _, dtype = form.partition(" ")
        dtype = dtype or "float32"
        columns = {f"c{j}": column.astype(dtype) for j, column in enumerate(X.T)}
        return import_module(library.lower()).DataFrame(columns), dtype, {}
    if form == "weights":
        return X, np.float32, {"sample_weight": np.ones(len(X))}
    if form == "chunks":
        return kf.Chunks(lambda: iter(np.array_split(X, 4))), np.float32, {}
    if form in ("Fortran", "strided"):
        return np.asfortranarray(X) if form == "Fortran" else X.repeat(2, 1)[:, ::2], np.float32, {}
    return X.astype(form), np.float64 if form == "int64" else np.float32, {}


class Forms:
    params = (JOBS, (*ARRAYS, *FRAMES, "weights", "chunks"), list(COMMON_SHAPES))
    param_names, unit = ("job", "form", "shape"), COST

    def setup(self, job, form, shape):
        if form == "weights" and job in ("predict", "transform"):
            raise NotImplementedError  # asv's sign for a case to skip

    def track_cost(self, job, form, shape):
        X, start = whole_numbers(shape)
        X = X[: MAX_DISTANCES // len(start)] if job == "transform" else X
        given, dtype, options = in_form(form, X)
        model = kf.KMeansModel(start)
        fits = {
            "lloyd": partial(our_lloyd, start=start),
            "defaults": partial(kf.kmeans, k=len(start), random_state=0),
        }
        call = fits.get(job) or getattr(model, job)
        return seconds(partial(call, given, **options)) / seconds(partial(call, X.astype(dtype)))


SUITES = (Forms,)
