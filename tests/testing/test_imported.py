"""The ends of an imported bisection hold only for its probe and its range."""

import pytest

from bisector import Options
from bisector.handover.exporting import export
from bisector.handover.importing import import_archive
from tests.helpers import commit


def quietly(event):
    pass


@pytest.fixture
def taken_over(project):
    """Somebody else has bisected from the second commit to the third. The recipe names no end."""
    p = project("ok ok bad bad")
    p.recipe["source"] = {"repo": "repo"}
    p.bisect(good=p.commits[1], bad=p.commits[2])
    archive = p.root / "handover.tar.gz"
    export(p.load(), archive, Options(p.work), quietly, with_builds=False)
    p.work = p.root / "colleague"
    import_archive(p.load(), archive, Options(p.work), quietly, with_builds=False)
    return p


@pytest.mark.slow
def test_imported_ends_are_used_only_for_the_question_that_they_belong_to(taken_over):
    p = taken_over

    def ends(**flags):
        result = p.bisect(**flags)
        assert result.culprit == p.commits[2]
        return p.commits.index(result.good), p.commits.index(result.bad)

    assert ends() == (1, 2)
    assert ends(bad="main") == (0, 3)
    p.recipe["probes"]["other"] = p.probe
    assert ends(probe="other") == (0, 3)
    p.commits.append(commit(p.repo, "Change", number="4"))
    assert ends() == (0, 4)
    assert ends(bad=p.commits[2]) == (1, 2)
