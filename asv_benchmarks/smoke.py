"""Run a few cases of each benchmark, untimed, to show that it still works."""

import pkgutil
from importlib import import_module
from inspect import getmembers, isclass
from itertools import product

import benchmarks

KINDS = ("time_", "peakmem_", "track_")


def few_cases(axes):
    """The first value of each parameter; but where there are several, every value of the last."""
    firsts = [axis[:1] for axis in axes]
    return product(*firsts[:-1], axes[-1]) if len(axes) > 1 else product(*firsts)


def run(suite):
    methods = [name for name in dir(suite) if name.startswith(KINDS)]
    for case, method in product(few_cases(getattr(suite, "params", ())), methods):
        print(f"{suite.__module__}.{suite.__name__}.{method}{case}", flush=True)
        instance = suite()
        if hasattr(instance, "setup"):
            instance.setup(*case)
        getattr(instance, method)(*case)


for found in pkgutil.iter_modules(benchmarks.__path__, "benchmarks."):
    for _, suite in getmembers(import_module(found.name), isclass):
        if suite.__module__ == found.name:
            run(suite)
