import pytest

from bisector import Options, SetupError
from bisector.workspace.workdir import claimed, is_busy
from bisector.workspace.workspace import open_workspace
from tests.helpers import snapshot


def test_a_directory_of_a_newer_release_is_refused_and_left_alone(tmp_path):
    with claimed(tmp_path):
        (tmp_path / "bisect-driver.format").write_text("99\n")
    (tmp_path / "bisect-driver.lock").unlink(missing_ok=True)
    before = snapshot(tmp_path)
    with pytest.raises(SetupError, match="written by a newer release"), claimed(tmp_path):
        pass
    (tmp_path / "bisect-driver.lock").unlink(missing_ok=True)
    assert snapshot(tmp_path) == before


def test_a_busy_directory_is_waited_for_no_longer_than_was_asked(tmp_path):
    events = []
    with claimed(tmp_path):
        assert is_busy(tmp_path)
        second = claimed(tmp_path, 0.01, events.append)
        with pytest.raises(SetupError, match="give --wait a longer time"), second:
            pass
    assert "is busy; waiting" in events[0].text
    assert not is_busy(tmp_path)


def test_a_directory_that_was_moved_says_once_that_its_builds_do_not_count(project):
    p, events = project("ok"), []
    with open_workspace(p.load(), Options(p.work), events.append):
        pass
    moved = p.work.rename(p.root / "moved")
    for _ in range(2):
        with open_workspace(p.load(), Options(moved), events.append):
            pass
    assert sum(f"this work directory was at {p.work}" in event.text for event in events) == 1
