import os
import subprocess
import sys
from pathlib import Path

import pytest

from bisector import SetupError
from bisector.storage import open_database, require_room, write_whole


def test_a_damaged_database_is_refused_and_left_as_it_is(tmp_path):
    (path := tmp_path / "hunt.sqlite").write_text("no database " * 100)
    with pytest.raises(SetupError, match=r"hunt\.sqlite is damaged .*; move it away"):
        open_database(path, ["CREATE TABLE nights (day)"])
    assert path.read_text() == "no database " * 100


def test_a_step_that_says_so_met_a_full_disk_but_a_full_gpu_is_a_symptom():
    with pytest.raises(SetupError, match=r"a disk is full \(No space left on device\)"):
        require_room([], "compiling\nld: final link failed: No space left on device\n")
    require_room([], "drm_intel_gem_bo_context_exec() failed: No space left on device\n")


def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)) as reader:
        write_whole(pipe, "report")
        assert (reader.read(), pipe.is_fifo()) == ("report", True)


def test_read_only_directories_are_removed_and_their_links_are_not_followed(tmp_path):
    (inner := tmp_path / "tree/outer/inner").mkdir(parents=True)
    (tmp_path / "mine").mkdir()
    (tmp_path / "mine/file").touch()
    (inner / "link").symlink_to(tmp_path / "mine")
    inner.chmod(0)
    inner.parent.chmod(0o555)
    # Permissions hold for root too, once it has no capabilities.
    unprivileged = ["bwrap", "--dev-bind", "/", "/", "--cap-drop", "ALL"]
    code = "from bisector.storage import Path, remove; remove(Path('tree'))"
    subprocess.run([*unprivileged, sys.executable, "-c", code], cwd=tmp_path, check=True)
    assert sorted(path.name for path in tmp_path.rglob("*")) == ["file", "mine"]


def test_standard_output_keeps_what_was_written_to_it_before(capfd):
    print("earlier", flush=True)
    write_whole(Path("/dev/stdout"), "report")
    assert capfd.readouterr().out == "earlier\nreport"
