import pytest

from tests.hunting.hunted import Hunted
from tests.hunting.scripted import Scripted


@pytest.fixture
def hunted(project):
    return lambda **words: Hunted(project("ok"), **words)


@pytest.fixture
def scripted(tmp_path, monkeypatch):
    made = []

    def make(*word, **tests):
        made.append(Scripted(tmp_path, monkeypatch, *word, **tests))
        return made[-1]

    yield make
    for each in made:
        each.database.close()
