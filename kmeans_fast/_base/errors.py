"""The library's warning, and the checks that several options share."""

import os
import sys
import warnings
from importlib import import_module
from numbers import Integral, Real
from types import ModuleType
from typing import Any

from kmeans_fast._base.pickling import unpickle

PACKAGE_FOLDER = os.path.dirname(os.path.dirname(__file__)) + os.sep


class KMeansWarning(UserWarning):
    """The warning for a result that is valid, but probably not what was wanted.

    For example, X may have fewer distinct rows than k, or the best k may lie outside the range that
    `choose_k` was given. It is a `UserWarning`, and the usual filters apply to it.

    Examples
    --------
    >>> import warnings
    >>> import kmeans_fast as kf
    >>> with warnings.catch_warnings():
    ...     warnings.simplefilter("ignore", kf.KMeansWarning)
    ...     kf.kmeans([1, 1, 1, 5], 3).inertia
    0.0
    """

    def __reduce__(self) -> str | tuple[Any, ...]:
        if type(self) is not KMeansWarning:  # A user's subclass keeps its own name.
            return super().__reduce__()
        return unpickle, ("KMeansWarning",), {"args": self.args, **vars(self)}


def warn(message: str) -> None:
    """Give a `KMeansWarning` that points at the line which called into the library."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE_FOLDER):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, KMeansWarning, stacklevel=level)


def whole_number(name: str, value: Any, least: int) -> int:
    """Return the option called `name` as an int, or raise unless it is one of `least` or more."""
    if type(value) is not int and (isinstance(value, bool) or not isinstance(value, Integral)):
        raise TypeError(f"{name} must be a whole number, not {value!r}")
    if value < least:
        raise ValueError(f"{name} must be at least {least}, not {value}")
    return int(value)


def non_negative(name: str, value: Any) -> float:
    """Return the option called `name` as a float, or raise unless it is zero or more."""
    if isinstance(value, bool) or not isinstance(value, Real):
        raise TypeError(f"{name} must be a number, not {value!r}")
    if not float(value) >= 0:
        raise ValueError(f"{name} must be zero or more, not {value}")
    return float(value)


def one_of(name: str, value: Any, choices: tuple[str, ...]) -> str:
    """Return the option called `name`, or raise unless it is one of the choices."""
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}, not {value!r}")
    return value


def import_extra(module: str, extra: str) -> ModuleType:
    """Import an optional dependency, or raise an error that names the extra which installs it."""
    try:
        return import_module(module)
    except ModuleNotFoundError as error:
        raise ImportError(
            f"this needs {module.partition('.')[0]}, which the extra '{extra}' installs: "
            f'pip install ".[{extra}]" in the kmeans-fast folder'
        ) from error
