"""What `init="auto"` means for each kind of problem."""

from kmeans_fast._dense import DenseBlock
from kmeans_fast._effort import Effort
from kmeans_fast._lloyd import Plan, lloyd
from kmeans_fast._one_dimension import optimal_centers
from kmeans_fast._partition import Partition
from kmeans_fast._rules import default_rules
from kmeans_fast._search import search
from kmeans_fast._starts import Problem, plus_plus
from kmeans_fast._types import Centers, Random

MOST_ITERATIONS = 100  # of a restart


def automatic_start(effort: Effort, problem: Problem, random: Random) -> Centers | Partition:
    source = problem.source
    space = source.setting.space
    if not space.has_means:
        problem.check()
        return best_restart(problem, random, effort.restarts)
    if source.setting.constrained is not None:
        # Starting from the free optimum, limits that do not bind change nothing.
        free = source.under(source.setting._replace(constrained=None))
        start = automatic_start(effort, problem._replace(source=free), random)
        return start.centers if isinstance(start, Partition) else start
    if (
        effort.solves_lines
        and source.d == 1
        and space.squared
        and isinstance(source.whole, DenseBlock)
    ):
        problem.check()
        return optimal_centers(source.whole, problem.k, problem.clock)
    return search(problem, random, effort)


def best_restart(problem: Problem, random: Random, restarts: int) -> Centers:
    """Where centres are not means, the search's arithmetic does not hold."""
    if restarts == 1:
        return plus_plus(problem, random)
    plan = Plan(default_rules(problem.source.n), MOST_ITERATIONS, problem.clock)
    found: list[tuple[float, Centers]] = []
    while len(found) < restarts and not (found and problem.clock.expired):
        partition = lloyd(problem.source, plus_plus(problem, random), plan).partition
        found.append((partition.inertia, partition.centers))
    return min(found, key=lambda run: run[0])[1]
