"""The options that `kmeans` and `choose_k` share, and that can be checked without X."""

from collections.abc import Callable
from math import inf
from typing import Any, NamedTuple

from kmeans_fast._effort import EFFORTS, Effort
from kmeans_fast._errors import non_negative, one_of, whole_number
from kmeans_fast._rules import default_rules, read_rules
from kmeans_fast.stop import Rule, Step, TimeLimit


class Options(NamedTuple):
    effort_name: str
    n_init: int
    keep: str
    rules: list[Rule] | None
    time_limit: float
    max_iter: int
    budget: int | None
    callback: Callable[[Step], object] | None

    @property
    def effort(self) -> Effort:
        return EFFORTS[self.effort_name]

    @property
    def uses_default_rule(self) -> bool:
        """A time limit only shortens a run, so it does not replace the default."""
        return self.rules is None or (
            bool(self.rules) and all(isinstance(rule, TimeLimit) for rule in self.rules)
        )

    def rules_for(self, n: int, gain: float) -> list[Rule]:
        return [*(self.rules or ()), *(default_rules(n, gain) if self.uses_default_rule else ())]


def read_options(
    *,
    max_iter: Any,
    effort: Any = "normal",
    n_init: Any = 1,
    keep: Any = "best",
    stop: Any = None,
    max_memory: Any = None,
    callback: Any = None,
) -> Options:
    n_init = whole_number("n_init", n_init, 1)
    if one_of("keep", keep, ("best", "most_common")) == "most_common" and n_init == 1:
        raise ValueError("keep='most_common' needs several runs: set n_init to more than 1")
    if callback is not None and not callable(callback):
        raise TypeError(f"callback must be a function of a Step, not {callback!r}")
    rules = None if stop is None else read_rules(stop)
    return Options(
        one_of("effort", effort, tuple(EFFORTS)),
        n_init,
        keep,
        rules,
        min((rule.seconds for rule in rules or () if isinstance(rule, TimeLimit)), default=inf),
        whole_number("max_iter", max_iter, 0),
        None if max_memory is None else int(min(non_negative("max_memory", max_memory), 2**62)),
        callback,
    )
