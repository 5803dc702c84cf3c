import os

import pytest
from hypothesis import settings

from tests.helpers import Project, teaching_driver

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


def pytest_xdist_auto_num_workers():
    """Many tests wait for a timeout, so two more workers than cores keep them busy."""
    return len(os.sched_getaffinity(0)) + 2


@pytest.fixture(autouse=True, scope="session")
def cache_of_the_run(tmp_path_factory):
    """Keep fixtures that outlive a test out of the user's own cache."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if base.name.startswith("popen-") else base) / "cache-home"
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(home))
        yield home


@pytest.fixture(autouse=True)
def own_cache_and_device(tmp_path_factory, monkeypatch):
    """Each test starts with an empty cache, and waits for no other test's turn on the device."""
    folder = tmp_path_factory.mktemp("user")
    monkeypatch.setenv("XDG_CACHE_HOME", str(folder / "cache"))
    monkeypatch.setenv("BISECT_DRIVER_LOCK", str(folder / "device"))


@pytest.fixture
def project(tmp_path):
    return lambda states="ok ok ok ok ok bad bad bad": Project(tmp_path, states)


@pytest.fixture(scope="session")
def teaching(tmp_path_factory):
    return teaching_driver(tmp_path_factory.mktemp("teaching") / "driver")


@pytest.fixture
def shared_cache(cache_of_the_run, own_cache_and_device, monkeypatch):
    """One cache of toolchains for the whole test run, so that each is fetched once."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache_of_the_run))
    return cache_of_the_run
