"""Pickles that outlive the layout of the package.

A pickle of a public object holds the object's public name, and a state of plain values and arrays
with a version. It names no private module, so any of those may move.
"""

import copyreg
from collections.abc import Callable
from importlib import import_module
from operator import attrgetter
from typing import Any, ClassVar

State = dict[str, Any]
# Raise this whenever the state of any class changes, and teach `_migration` the older state.
VERSION = 1


def unpickle(name: str) -> Any:
    """Return an empty instance of a public class, for `pickle` to fill.

    Every pickle of this library's objects calls this function. There is no need to call it
    yourself.

    Parameters
    ----------
    name : str
        The name of the class in `kmeans_fast`, or of a constant, such as "Fit.agreement".

    Returns
    -------
    object
        An instance that is not usable until its state has been set, or the constant itself.

    Raises
    ------
    AttributeError
        If there is no such class.

    Examples
    --------
    >>> import pickle
    >>> import kmeans_fast as kf
    >>> stored = pickle.dumps(kf.KMeansModel([0, 10]))
    >>> b"unpickle" in stored, pickle.loads(stored).predict(9)
    (True, 1)
    """
    found = attrgetter(name)(import_module("kmeans_fast"))
    return found.__new__(found) if callable(found) else found


# Pickle records a function under its module's name, and this one must have a public one.
unpickle.__module__ = "kmeans_fast"


class Picklable:
    """The base of the public classes, which gives their pickles a public name and a version.

    By default the state is the instance's attributes, those of a user's subclass included. A class
    that holds private objects overrides `_to_state` and `_from_state` to translate them.
    """

    __slots__ = ()
    # `_migration` sets this. It takes the object and an older state, and returns the present state.
    _upgrade: ClassVar[Callable[[Any, State], State]]

    def _to_state(self) -> State:
        """Return what the object holds, as plain values, arrays and other public objects."""
        state: Any = object.__getstate__(self)
        attributes, slots = state if isinstance(state, tuple) else (state, {})
        return {**(attributes or {}), **slots}

    def _from_state(self, state: State) -> None:
        """Fill an empty instance. The arrays may be read-only, or mapped from a file."""
        for name, value in state.items():
            object.__setattr__(self, name, value)  # This also works on a frozen dataclass.

    def __getstate__(self) -> State:
        return {"pickle_version": VERSION, **self._to_state()}

    def __setstate__(self, state: State) -> None:
        if (version := state.get("pickle_version", 0)) > VERSION:
            raise ValueError(
                f"this pickle is from a newer kmeans-fast: it has version {version}, and this "
                f"release reads up to {VERSION}. Upgrade kmeans-fast to open it"
            )
        state = state if version == VERSION else self._upgrade(state)
        self._from_state({name: state[name] for name in state if name != "pickle_version"})

    def __reduce__(self) -> tuple[Any, ...]:
        kind = type(self)
        if kind.__module__.partition(".")[0] == "kmeans_fast":
            return unpickle, (kind.__name__,), self.__getstate__()
        # A user's subclass keeps its own name.
        return copyreg.__newobj__, (kind,), self.__getstate__()  # type: ignore[attr-defined]
