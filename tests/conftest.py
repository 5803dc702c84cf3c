import pytest
from hypothesis import settings

from tests.helpers import Project, teaching_driver

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture(autouse=True)
def own_device(tmp_path_factory, monkeypatch):
    """Tests run side by side, and are not to wait for each other's turn on the device."""
    monkeypatch.setenv("BISECT_DRIVER_LOCK", str(tmp_path_factory.mktemp("lock") / "device"))


@pytest.fixture
def project(tmp_path):
    return lambda states="ok ok ok ok ok bad bad bad": Project(tmp_path, states)


@pytest.fixture(scope="session")
def teaching(tmp_path_factory):
    return teaching_driver(tmp_path_factory.mktemp("teaching") / "driver")


@pytest.fixture
def shared_cache(tmp_path_factory, monkeypatch):
    """One cache of toolchains for the whole test run, so that each is fetched once."""
    base = tmp_path_factory.getbasetemp()
    home = (base.parent if base.name.startswith("popen-") else base) / "cache-home"
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    return home
