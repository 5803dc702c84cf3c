import pytest

from tests.hunting.hunted import Hunted


@pytest.fixture
def hunted(project):
    return lambda **words: Hunted(project("ok"), **words)
