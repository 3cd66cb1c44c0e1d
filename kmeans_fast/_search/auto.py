"""What `init="auto"` does for each kind of problem."""

from kmeans_fast._base.types import Centers, Random
from kmeans_fast._lloyd.loop import Plan
from kmeans_fast._lloyd.partition import Partition
from kmeans_fast._lloyd.rules import default_rules
from kmeans_fast._search.effort import Effort
from kmeans_fast._search.kmeans_plusplus import kmeans_plusplus
from kmeans_fast._search.one_dimension import optimal_centers
from kmeans_fast._search.pipeline import search
from kmeans_fast._search.problem import Problem

MAX_RESTART_ITERATIONS = 100


def automatic_start(effort: Effort, problem: Problem, random: Random) -> Centers | Partition:
    """Return the first centers, or a partition of all rows if the search has made one.

    The search needs centers that are means, so other metrics get the best of several plain runs. A
    single column is solved exactly, if the effort asks for that.
    """
    if not problem.is_searchable:
        problem.source.validate()
        return best_restart(problem, random, effort.restarts)
    if problem.limits is not None:
        # The start ignores the limits, so that limits which do not bind change nothing.
        start = automatic_start(effort, problem._replace(limits=None), random)
        return start.centers if isinstance(start, Partition) else start
    if effort.solves_one_dimension and problem.is_one_dimensional:
        problem.source.validate()
        return optimal_centers(problem)
    return search(problem, random, effort)


def best_restart(problem: Problem, random: Random, restarts: int) -> Centers:
    """Return the centers of the best of several runs from k-means++."""
    if restarts == 1:
        return kmeans_plusplus(problem, random)
    plan = Plan(default_rules(problem.source.n), MAX_RESTART_ITERATIONS, problem.clock)
    found: list[tuple[float, Centers]] = []
    while len(found) < restarts and not (found and problem.clock.expired):
        partition = problem.descend(kmeans_plusplus(problem, random), plan)
        found.append((partition.inertia, partition.centers))
    return min(found, key=lambda run: run[0])[1]
