"""Fixtures that put a test on every instruction set, and on several threads."""

import pytest
from hypothesis import HealthCheck, settings

from kmeans_fast._native import machine, runner

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=25,
    # The fixtures below hold for all of a test's examples, as they are meant to.
    suppress_health_check=list(HealthCheck),
)
# To search afresh and for longer: pytest --hypothesis-profile=thorough
settings.register_profile(
    "thorough", settings.get_profile("seeded"), derandomize=False, max_examples=1000
)
settings.load_profile("seeded")


@pytest.fixture(params=runner.instruction_sets())
def instruction_set(request):
    """Each one that this processor runs."""
    runner.use_instruction_set(request.param)
    yield request.param
    machine.choose_instruction_set()


@pytest.fixture
def fine_grain():
    """Even a small input is shared among all the threads that a call is given."""
    usual = runner.set_grain(1.0)
    yield
    runner.set_grain(usual)


@pytest.fixture(params=[1, 2, 5], ids="threads={}".format)
def n_threads(request, fine_grain):
    """To be passed to the call under test."""
    return request.param


@pytest.fixture
def scratch_folder(tmp_path, monkeypatch):
    """The current folder is a new one, and figures stay off the screen."""
    from matplotlib import pyplot

    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)
    yield tmp_path
    pyplot.close("all")
