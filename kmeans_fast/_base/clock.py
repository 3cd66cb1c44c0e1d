"""The time that a call has taken, its time limit, and its progress bar."""

import sys
from contextlib import suppress
from importlib.util import find_spec
from math import inf
from threading import RLock
from time import monotonic
from typing import Any, Self

from kmeans_fast._base.errors import import_extra

QUIET_SECONDS = 2.0  # a call that is done sooner shows no bar by default
BAR_FORMAT = "k-means: {n} steps in {elapsed}{postfix}"  # how many there will be is not known


def someone_is_watching() -> bool:
    """Whether errors go to a terminal or a notebook. Loggers put all sorts in their place."""
    with suppress(AttributeError, ValueError):
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    return False


class Clock:
    def __init__(self, progress: bool | None = False, limit: float = inf) -> None:
        if progress not in (None, True, False):
            raise TypeError(f"progress must be True, False or None, not {progress!r}")
        self.began, self.limit, self.progress = monotonic(), limit, progress
        self.ticks = 0
        self.bar: Any = None
        self.prefix = ""  # which of several runs this is

    def __enter__(self) -> Self:
        if self.progress:
            self.open_bar()
        return self

    def __exit__(self, *error: object) -> None:
        if self.bar is not None:
            self.bar.close()

    @property
    def elapsed(self) -> float:
        return monotonic() - self.began

    @property
    def expired(self) -> bool:
        return self.elapsed >= self.limit

    def tick(self, stage: str, inertia: float | None = None) -> bool:
        """One more step of a stage is done. Returns whether time is up."""
        self.ticks += 1
        elapsed = monotonic() - self.began
        if self.progress is None and elapsed >= QUIET_SECONDS:
            self.progress = someone_is_watching() and find_spec("tqdm") is not None
            if self.progress:
                self.open_bar()
        if self.bar is not None:
            cost = "" if inertia is None else f", inertia {inertia:.6g}"
            self.bar.set_postfix_str(f"{self.prefix}{stage}{cost}", refresh=False)
            self.bar.update(self.ticks - self.bar.n)
        return elapsed >= self.limit

    def open_bar(self) -> None:
        # Left to itself, tqdm starts a thread, and its lock fixes multiprocessing's start method.
        tqdm = import_extra("tqdm", "progress").tqdm
        bar = type("Bar", (tqdm,), {"monitor_interval": 0})
        bar.set_lock(RLock())  # type: ignore[attr-defined]
        self.bar = bar(initial=self.ticks, miniters=1, leave=False, bar_format=BAR_FORMAT)
        if not self.bar.disable:  # as TQDM_DISABLE may ask
            self.bar.start_t -= self.elapsed
