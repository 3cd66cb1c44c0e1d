"""The time that a call has taken, its time limit, and its progress bar."""

import sys
from importlib.util import find_spec
from math import inf
from time import monotonic
from typing import Any, Self

from kmeans_fast._errors import import_extra

QUIET_SECONDS = 2.0  # a call that is done sooner shows no bar by default


def someone_is_watching() -> bool:
    return "ipykernel" in sys.modules or (sys.stderr is not None and sys.stderr.isatty())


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
        tqdm = import_extra("tqdm.auto", "progress").tqdm
        self.bar = tqdm(desc="k-means", unit=" steps", initial=self.ticks, leave=False)
