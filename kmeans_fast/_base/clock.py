"""The time that a call has taken, its time limit, and its progress bar."""

import sys
from contextlib import suppress
from importlib.util import find_spec
from math import inf
from threading import RLock
from time import monotonic
from typing import Any, Self

from kmeans_fast._base.errors import import_extra

# By default, a call that is done sooner than this shows no bar.
QUIET_SECONDS = 2.0
# The bar has no total, since the number of steps is not known in advance.
BAR_FORMAT = "k-means: {n} steps in {elapsed}{postfix}"


def is_interactive() -> bool:
    """Return whether the standard error goes to a terminal or a notebook.

    A logger may have replaced the stream with an object that lacks `isatty`, or that is closed.
    """
    with suppress(AttributeError, ValueError):
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    return False


class Clock:
    """The timer and the progress bar of one call. As a context manager, it closes the bar.

    If `progress` is None, the bar appears only once the call has proved slow, and only where
    someone can see it. `limit` is in seconds.
    """

    def __init__(self, progress: bool | None = False, limit: float = inf) -> None:
        if progress not in (None, True, False):
            raise TypeError(f"progress must be True, False or None, not {progress!r}")
        self.began, self.limit, self.progress = monotonic(), limit, progress
        self.ticks = 0
        self.bar: Any = None
        self.prefix = ""  # It tells the bar which of several runs this is.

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
        """Count one more step of a stage, and return whether time is up."""
        self.ticks += 1
        elapsed = monotonic() - self.began
        if self.progress is None and elapsed >= QUIET_SECONDS:
            self.progress = is_interactive() and find_spec("tqdm") is not None
            if self.progress:
                self.open_bar()
        if self.bar is not None:
            cost = "" if inertia is None else f", inertia {inertia:.6g}"
            self.bar.set_postfix_str(f"{self.prefix}{stage}{cost}", refresh=False)
            self.bar.update(self.ticks - self.bar.n)
        return elapsed >= self.limit

    def open_bar(self) -> None:
        """Show a bar that starts no thread, and leaves multiprocessing's start method unset.

        By default, tqdm starts a monitor thread, and its lock fixes the start method.
        """
        tqdm = import_extra("tqdm", "progress").tqdm
        bar = type("Bar", (tqdm,), {"monitor_interval": 0})
        bar.set_lock(RLock())  # type: ignore[attr-defined]
        self.bar = bar(initial=self.ticks, miniters=1, leave=False, bar_format=BAR_FORMAT)
        if not self.bar.disable:  # The variable TQDM_DISABLE can switch it off.
            self.bar.start_t -= self.elapsed
