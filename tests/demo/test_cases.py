import shutil

import pytest

import bisector
from bisector.demo import write_demo
from bisector.demo.history import build_application
from bisector.demo.upgrade import upgraded_machine
from tests.helpers import cli_json, git


@pytest.mark.slow
def test_the_demo_finds_its_culprit(tmp_path):
    code, result = cli_json("demo", "--work-dir", tmp_path)
    culprit = git(tmp_path / "demo-vector-add/driver", "rev-parse", ":/Run work-items in batches")
    assert (code, result["status"], result["culprit"]) == (0, "found", culprit)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("case", "subject", "kind", "phase"),
    [
        ("allocation", "Raise the allocation limit", "wrong-result", "read back"),
        ("compile-hang", "Count nested", "hang", "compile"),
        ("precision", "Contract multiplies", "wrong-result", "read back"),
        ("miscompile", "Hoist ids", "wrong-result", "read back"),
        ("never-worked", "Start a teaching driver", "wrong-result", "read back"),
    ],
)
def test_each_case_starts_at_its_commit(tmp_path, case, subject, kind, phase):
    recipe = bisector.load_recipe(write_demo(case, tmp_path))
    culprit = git(tmp_path / "driver", "rev-parse", f":/{subject}")

    def run(commit):
        return bisector.test(recipe, commit, bisector.Options(tmp_path / "work")).example.symptom

    assert case == "never-worked" or run(f"{culprit}~").passed
    # The miscompile shows on two runs in five, so it is all but sure to come in forty.
    symptom = next(seen for _ in range(40) if not (seen := run(culprit)).passed)
    assert (symptom.kind, symptom.phase) == (kind, phase)


def test_a_demo_says_that_it_lacks_a_compiler(tmp_path, monkeypatch):
    (tmp_path / "sh").symlink_to(shutil.which("sh"))
    monkeypatch.setenv("PATH", str(tmp_path))
    with pytest.raises(bisector.SetupError, match="a C compiler named `cc`"):
        build_application(tmp_path / "application")
    with pytest.raises(bisector.SetupError, match="a C compiler named `cc`"):
        upgraded_machine(tmp_path / "upgrade", [])
