"""Reading the pickles of earlier releases. No other file knows their names or layouts.

The first release pickled its objects as they lay in memory, under the names of private modules and
classes. Its states have no version, and count as version 0. Opening one takes two steps:

1. Pickle looks up each old name. Importing this file puts the old modules into `sys.modules`, where
   they answer from `OLD_NAMES`. Pickle always imports `kmeans_fast` first, so this happens in time.
   A public class answers with its present self, and a private one with a stand-in that only keeps
   what it is given.
2. Pickle hands the old state to the public object, which asks `upgrade` for the present state.

One old name cannot be redirected, since it is still in use: `_core.Coordinates`. Its constructor
must go on accepting `(divisors, unit, False)`. The object that it makes is thrown away.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType, SimpleNamespace
from typing import Any, Self

import numpy as np

from kmeans_fast._base.pickling import Picklable, State
from kmeans_fast._base.table import Table
from kmeans_fast._base.types import Array
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel

# In the old table of sums, each cluster's row began with a header of 16 numbers. These are the
# present names of those that are still kept, with their places. The column sums came after it.
HEADER = {"count": 0, "weight": 1, "weight_low": 2, "cost": 3, "max_row_cost": 4, "has_sums": 8}
HEADER_WIDTH = 16
N_CANDIDATES = 12  # Version 1 of a stream has this many slots for new clusters.


class StandIn:
    """An object of a private class that is gone. It keeps its arguments and its state."""

    arguments: tuple[Any, ...]

    def __new__(cls, *arguments: Any) -> Self:  # Pickle calls no `__init__` for a named tuple.
        instance = super().__new__(cls)
        instance.arguments = arguments
        return instance

    def __setstate__(self, state: Any) -> None:
        self.state = state


def dask_block(memory: StandIn, *unused: Any) -> SimpleNamespace:
    """Return what the graph of a fit on a Dask array needs of one block."""
    labels, _, distances = memory.arguments
    return SimpleNamespace(labels=labels, distances=distances)


def read_dask_block(name: str, block: SimpleNamespace) -> Array:
    """Return one block of an old fit's lazy labels or distances. An empty block kept None."""
    values = getattr(block, name)
    return np.empty(0, np.int32 if name == "labels" else float) if values is None else values


def rebuild_model(centers: Any, metric: Any, scale: Any, columns: Any) -> KMeansModel:
    return KMeansModel(centers, metric, scale=scale, columns=columns)


# A string is a public name, which is imported only when a pickle asks for it.
OLD_NAMES: dict[str, dict[str, Any]] = {
    "_choice": {"Choice": "Choice"},
    "_choose": {"choose_k": "choose_k"},
    "_dask": {"Visit": dask_block, "recall": read_dask_block},
    "_dense": {"DenseBlock": StandIn, "DirectionBlock": StandIn},
    "_machine": {"show_config": "show_config"},
    "_metrics": {"Space": StandIn},
    "_model": {"rebuild": rebuild_model},
    "_sparse": {"SparseBlock": StandIn, "SparseDirectionBlock": StandIn},
    "_sparse_sums": {"SparseSums": StandIn},
    "_sparse_tally": {"SparseTally": StandIn},
    "_stochastic": {"RunningMeans": StandIn},
    "_stream": {"Memory": StandIn},
    "_table": {"Table": Table},
    "_tally": {"MeanTally": StandIn},
    "sklearn._stream": {"Stream": StandIn},
}


def look_up(module: str, name: str) -> Any:
    """Return what now stands for a name in an old module."""
    if name not in OLD_NAMES[module]:
        raise AttributeError(f"module 'kmeans_fast.{module}' has no attribute {name!r}")
    found = OLD_NAMES[module][name]
    return getattr(import_module("kmeans_fast"), found) if isinstance(found, str) else found


def upgrade(instance: Any, state: State) -> State:
    """Return the present state for an older one. So far, that can only be of version 0."""
    state = dict(state)
    if isinstance(instance, Table):
        state["items"] = dict(instance)  # Pickle has already put the columns into the dict.
    elif isinstance(instance, Fit):
        fields = "iteration", "inertia", "shift", "n_moved"
        history = state["history"]
        state["history"] = {f: np.array([getattr(step, f) for step in history]) for f in fields}
        # A single run also gave 1, so that cannot be taken as evidence of stability.
        if state["agreement"] == 1:
            del state["agreement"]
    elif "_measure" in state:  # It is a fitted estimator.
        state["_metric_and_scale"] = state.pop("_measure")
        if "_stream" in state:
            space = state.pop("_space").state
            state["_stream"] = upgrade_stream(state["_stream"].state, space, state)
    return state


def upgrade_stream(stream: State, space: State, estimator: State) -> State:
    """Return the state of a `MiniBatchKMeans`'s stream, which goes on with its sums and weights."""
    centers, tally = stream["means"].state["centers"], stream["means"].state["tally"]
    sums = tally and (dense_sums if isinstance(tally.state, tuple) else sparse_sums)(tally)
    # The old stream did not count its rows. Its sums did, since a center was last relocated. There
    # are no sums after `fit`, but its batches had a known size.
    n_steps, size = int(estimator["n_steps_"]), int(estimator["batch_size"])
    n_rows = n_steps * size if sums is None else sums["count"].sum()
    return {
        "metric": space["metric"],
        "scale": space["scale"],
        "random": stream["random"],
        "centers": centers,
        "means": centers,
        "weights": stream["weights"],
        "sums": sums,
        "reassignment_ratio": stream["starved_share"],
        "weight_unit": stream.get("weight_unit", 1.0),
        "n_rows": float(n_rows),
        "usual_cost": stream["usual_cost"],
        "reviewed": stream["reviewed"],
        # The old stream had no candidates, and fixed its scale at the first batch.
        "candidates": {
            "means": np.zeros((N_CANDIDATES, centers.shape[1]), centers.dtype),
            "weights": np.zeros(N_CANDIDATES),
            "last_grown": np.zeros(N_CANDIDATES),
        },
        "has_large": False,
        "running_scale": None,
    }


def headers(table: Array, n_moved: int, is_inexact: bool, max_inertia: float) -> State:
    """Return the part of the state that dense and sparse sums have in common."""
    state: State = {name: table[:, place] for name, place in HEADER.items()}
    # These two tell when to sum the rows afresh after some have left, and none leaves a stream.
    state["removed_weight"] = state["rounding_error"] = np.zeros(len(table))
    return state | {"n_moved": n_moved, "is_inexact": is_inexact, "max_inertia": max_inertia}


def dense_sums(tally: StandIn) -> State:
    """Convert a `MeanTally`, whose column sums were padded to a multiple of 8."""
    table, d, _, _, n_moved = tally.arguments
    state = headers(table, n_moved, *tally.state)
    # A cluster that had no rows yet had uninitialized memory for its sums.
    high, low = np.hsplit(np.where(state["has_sums"][:, None], table[:, HEADER_WIDTH:], 0.0), 2)
    return state | {"sums": high[:, :d], "sums_low": low[:, :d]}


def sparse_sums(tally: StandIn) -> State:
    """Convert a `SparseTally`, which had a bit for each column in which a cluster had a sum."""
    old = tally.state
    table, supports, counts, starts, pairs = old["sums"].state
    columns = [
        np.flatnonzero(np.unpackbits(words.astype("<u8").view(np.uint8), bitorder="little"))
        for words in supports
    ]
    # There may be unused room after each cluster's pairs.
    high, low = np.vstack(
        [pairs[start:][:count] for start, count in zip(starts[:-1], counts, strict=True)]
    ).T
    state = headers(table, old["n_moved"], old["worn"], old["highest_cost"])
    return state | {
        "n_columns": counts,
        "columns": np.hstack(columns),
        "sums": high,
        "sums_low": low,
    }


Picklable._upgrade = upgrade
for old in OLD_NAMES:
    path = f"kmeans_fast.{old}"
    # A module that still exists has been imported above, and only gains the names that it lost.
    vars(sys.modules.setdefault(path, ModuleType(path)))["__getattr__"] = partial(look_up, old)
