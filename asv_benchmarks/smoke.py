"""Run each benchmark untimed, to show that it still works. Its first parameter keeps one value."""

import pkgutil
from importlib import import_module
from inspect import getmembers, isclass
from itertools import product

import benchmarks

KINDS = ("time_", "peakmem_", "track_")


def run(suite):
    methods = [name for name in dir(suite) if name.startswith(KINDS)]
    axes = getattr(suite, "params", ())  # a sequence of values for each parameter
    for case in product(*(axis if place else axis[:1] for place, axis in enumerate(axes))):
        for method in methods:
            print(f"{suite.__module__}.{suite.__name__}.{method}{case}", flush=True)
            instance = suite()
            try:
                instance.setup(*case)
            except NotImplementedError:  # asv's way to skip a case
                continue
            getattr(instance, method)(*case)


for found in pkgutil.iter_modules(benchmarks.__path__, "benchmarks."):
    for _, suite in getmembers(import_module(found.name), isclass):
        if suite.__module__ == found.name:
            run(suite)
