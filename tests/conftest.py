import pytest
from hypothesis import settings

from tests.helpers import Project, teaching_driver

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=60)
settings.load_profile("seeded")


@pytest.fixture
def project(tmp_path):
    return lambda states="ok ok ok ok ok bad bad bad": Project(tmp_path, states)


@pytest.fixture(scope="session")
def teaching(tmp_path_factory):
    return teaching_driver(tmp_path_factory.mktemp("teaching") / "driver")
