from pathlib import Path

from bisector import Options
from bisector.doctor import checks


def test_the_disk_of_a_work_directory_in_the_home_is_checked(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(checks, "examine_drivers", list)
    findings = checks.examine(None, Options(Path("~/work")))
    assert any(finding.text.startswith(f"{tmp_path} has ") for finding in findings)
