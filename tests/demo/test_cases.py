import pytest

from bisector.demo import write_demo
from tests.helpers import cli_json, git


@pytest.mark.parametrize(
    ("case", "subject", "kind", "phase"),
    [
        ("vector-add", "Run work-items in batches", "wrong-result", "read back"),
        ("allocation", "Raise the allocation limit", "wrong-result", "read back"),
        ("compile-hang", "Count nested", "hang", "compile"),
        ("precision", "Contract multiplies", "wrong-result", "read back"),
        ("never-worked", None, "wrong-result", "read back"),
    ],
)
def test_each_case_ends_as_it_did_in_the_field(tmp_path, case, subject, kind, phase):
    code, result = cli_json("demo", case, "--work-dir", tmp_path)
    culprit = subject and git(tmp_path / f"demo-{case}" / "driver", "rev-parse", f":/{subject}")
    assert (code, result["status"]) == ((0, "found") if subject else (1, "no-good"))
    assert result["culprit"] == culprit
    assert (result["symptom"]["kind"], result["symptom"]["phase"]) == (kind, phase)


def test_the_miscompile_that_shows_on_some_runs(tmp_path):
    """The driver's luck is real, so the confidence is raised until this cannot fail by chance."""
    recipe = write_demo("miscompile", tmp_path)
    flags = ["--good", "v1.0", "--bad", "v1.1~18", "--confidence", "0.99999"]
    result = cli_json(recipe, *flags, "--work-dir", tmp_path / "work")[1]
    assert result["culprit"] == git(tmp_path / "driver", "rev-parse", ":/Hoist ids")
