"""Reading the pickles of earlier releases. No other file knows their names or layouts.

The first release pickled its objects as they lay in memory, under the names of private modules and
classes. Its states have no version, and count as version 0. Opening one takes two steps:

1. Pickle looks up each old name. Importing this file puts the old modules into `sys.modules`, where
   they answer from `OLD_NAMES`. Pickle always imports `kmeans_fast` first, so this happens in time.
   A public class answers with its present self, and a private one with a stand-in that only keeps
   what it is given.
2. Pickle hands the old state to the public object, which asks `upgrade` for the present state.
"""

import sys
from functools import partial
from importlib import import_module
from types import ModuleType
from typing import Any

import numpy as np

from kmeans_fast._base.pickling import Picklable, State
from kmeans_fast._base.table import Table
from kmeans_fast._fit import Fit
from kmeans_fast._model import KMeansModel


class StandIn:
    """An object of a private class that is gone. It keeps its arguments and its state."""

    def __init__(self, *arguments: Any) -> None:
        self.arguments = arguments

    def __setstate__(self, state: Any) -> None:
        self.state = state


def rebuild_model(centers: Any, metric: Any, scale: Any, columns: Any) -> KMeansModel:
    return KMeansModel(centers, metric, scale=scale, columns=columns)


# A string is a public name, which is imported only when a pickle asks for it.
OLD_NAMES: dict[str, dict[str, Any]] = {
    "_choice": {"Choice": "Choice"},
    "_choose": {"choose_k": "choose_k"},
    "_model": {"rebuild": rebuild_model},
    "_table": {"Table": Table},
}


def look_up(module: str, name: str) -> Any:
    """Return what now stands for a name in an old module."""
    if name not in OLD_NAMES[module]:
        raise AttributeError(f"module 'kmeans_fast.{module}' has no attribute {name!r}")
    found = OLD_NAMES[module][name]
    return getattr(import_module("kmeans_fast"), found) if isinstance(found, str) else found


def upgrade(instance: Any, state: State) -> State:
    """Return the present state for one of version 0. Most classes still have the same one."""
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
    return state


Picklable._upgrade = upgrade
for old in OLD_NAMES:
    path = f"kmeans_fast.{old}"
    # A module that still exists has been imported above, and only gains the names that it lost.
    vars(sys.modules.setdefault(path, ModuleType(path)))["__getattr__"] = partial(look_up, old)
