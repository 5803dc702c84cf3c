import os
import pty
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from typer.testing import CliRunner

from bisector import InputError, Result, Status
from bisector.cli.app import COMMANDS, app
from bisector.outputs import describe_result
from tests.cli.reference import reference_page
from tests.helpers import COMMAND, cli, cli_json, commit, git


def test_json_is_one_object_with_the_contracts_fields(project):
    p = project()
    code, result = cli_json(*p.arguments())
    assert (code, result["format"], result["status"]) == (0, 1, "found")
    assert result["candidates"] == [result["culprit"]] == [p.commits[5]]
    assert 0.995 <= result["confidence"] <= 1
    assert {"kind", "class", "phase", "detail"} <= result["symptom"].keys()
    verdicts = {step["commit"]: step["verdict"] for step in result["steps"]}
    assert (verdicts[p.commits[4]], verdicts[p.commits[5]]) == ("good", "bad")


def test_exit_codes(project):
    p = project()
    assert cli("test", *p.arguments(p.commits[0])).returncode == 0
    assert cli_json("test", *p.arguments("main"))[1]["symptom"]["kind"] == "failed"
    assert cli(*p.arguments("--good", p.commits[6])).returncode == 1
    code, result = cli_json(*p.arguments("--budget", "soon"))
    assert (code, result["error"][:9]) == (2, "--budget:")


def test_the_reports_command_repeats_the_failure(project, tmp_path):
    p = project()
    (here := tmp_path / "it's here").mkdir()
    (here / "check").write_text('grep -q ok "$PREFIX/state"')
    report = cli(*p.arguments("--run", "sh check"), cwd=here).stdout
    assert report.startswith(f"{p.commits[5]} is the first bad commit\n  Change 5\n")
    command = report.partition("Repeat the failure with:\n")[2].splitlines()[0]
    path = f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"
    env = {**os.environ, "PATH": path}
    again = subprocess.run(command, shell=True, env=env, cwd="/", capture_output=True, text=True)
    assert again.returncode == 1
    assert again.stdout.startswith(f"{p.commits[5]} Change 5\nfailed: exit 1\n")


def test_text_from_commits_and_probes_stays_text(project):
    p = project("ok")
    commit(p.repo, "[bold]Evil\x1b]0;title\x07 \x1b[2J\u202e", state="bad [/red] \x1b[31m\n")
    leader, follower = pty.openpty()
    env = {**os.environ, "TERM": "xterm", "COLUMNS": "120"}
    child = subprocess.Popen([*COMMAND, *p.arguments()], stdout=follower, stderr=follower, env=env)
    os.close(follower)
    with open(leader, "rb") as terminal:
        screen = subprocess.run(["cat"], stdin=terminal, capture_output=True, text=True).stdout
    assert child.wait() == 0
    assert "[bold]Evil" in screen
    assert "bad [/red]" in screen
    assert "1 of 1 commit | " in screen
    assert not any(escape in screen for escape in ("\x1b]0", "\x1b[2J", "\x1b[31m", "\u202e"))


def test_without_a_terminal_progress_is_plain_lines(project):
    p = project()
    git(p.repo, "config", "color.ui", "always")
    progress = cli(*p.arguments()).stderr
    assert f"{p.commits[0][:12]} built (clean" in progress
    assert "\x1b" not in progress


def test_help_loads_nothing_heavy():
    argv = [sys.executable, "-Ximporttime", "-m", "bisector", "bisect", "--help"]
    run = subprocess.run(argv, capture_output=True, text=True)
    assert "\nHistory:\n  --repo PATH|URL " in run.stdout
    assert not [name for name in ("numpy", "pyopencl", "scipy", "dask") if name in run.stderr]


@pytest.mark.parametrize("command", typer.main.get_command(app).commands)
def test_help_has_an_example_that_the_command_takes(command):
    printed = CliRunner().invoke(app, [command, "--help"], terminal_width=500).stdout
    example = printed.partition("Example: bisect-driver ")[2].splitlines()[0].partition(" > ")[0]
    words = shlex.split(example.removeprefix(command))
    assert typer.main.get_command(app).commands[command].make_context(command, words).params


@pytest.mark.parametrize("words", ["report r --jobs 2", "explain r --hint x", "test r v1 --bad v2"])
def test_a_flag_that_a_command_does_not_use_is_refused(words):
    run = CliRunner().invoke(app, words.split())
    assert (run.exit_code, "No such option" in run.stderr) == (2, True)


def test_the_reference_page_is_current():
    cure = "run `python -m tests.cli.reference > docs/commands.md`"
    assert Path("docs/commands.md").read_text() == reference_page(), cure


def test_the_api_too_says_that_an_application_launched_nothing(project, teaching):
    p = project("ok ok")
    p.recipe["build"]["steps"] = [f'cp {teaching} "$PREFIX"']
    p.recipe["driver"] = {"library": teaching.name}
    p.probe["command"] = "clinfo -l"
    assert "The passes say nothing about kernels" in p.bisect().notes[-1]


def test_the_result_lists_its_checks():
    result = Result(Status.RANGE, "a", "b", "regression", checks=("Git agrees.", "It holds."))
    assert "\nChecked:\n  Git agrees.\n  It holds.\n" in describe_result(result)


def test_the_shell_completes_commands_and_flags():
    def completions(line):
        env = {**os.environ, "_BISECT_DRIVER_COMPLETE": "complete_bash", "COMP_WORDS": line}
        return cli(env=env | {"COMP_CWORD": str(len(line.split()) - 1)}).stdout.split()

    assert completions("bisect-driver rep") == ["reproduce", "report"]
    assert completions("bisect-driver hunt --ju") == ["--junit"]
    assert cli("--version").stdout.startswith("bisect-driver 0.")


def test_ctrl_c_while_the_command_loads_prints_no_traceback():
    code = (
        "import os, signal, sys\n"
        "def interrupt(event, args):\n"
        "    if event == 'import' and args[0] == 'typer': os.kill(os.getpid(), signal.SIGINT)\n"
        "sys.addaudithook(interrupt)\n"
        "from bisector.cli import main\n"
        "main()"
    )
    run = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (130, "")


@pytest.mark.parametrize(("typed", "meant"), [("explian", "explain"), ("help", "--help")])
def test_a_mistyped_command_gets_a_suggestion(typed, meant):
    run = cli(typed, "pocl")
    assert (run.returncode, f"did you mean `bisect-driver {meant}`?" in run.stderr) == (2, True)


def test_help_lists_every_command_and_the_shipped_recipes():
    printed = CliRunner().invoke(app, ["--help"]).stdout
    assert [name for name in COMMANDS if f"\n  {name} " not in printed] == []
    assert "pocl" in printed.partition("Shipped recipes:")[2]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("bisect pocl --confidence 99", "--confidence: give a number from 0.5"),
        ("bisect pocl --jobs 0", "--jobs takes a whole number"),
        ("bisect pocl --host=", "--host: give what ssh takes"),
        ("bisect pocl --set LEVEL", "'LEVEL' has no `=`; write NAME=VALUE"),
        ("probe vector-add", "name a driver with --icd"),
        ("probe vector-add --run true --icd d.icd", "give either a probe's name or file"),
        ("explain pocl --only hunk", "there is no part 'hunk'"),
        ("explain vector-add --icd d.icd --culprit v1", "--icd has no history"),
        ("report", "name a recipe or a --work-dir"),
        ("triage --run true --since yesterday", "'yesterday' is not a date"),
        ("cache verify", "name a recipe, or a store with --work-dir"),
        ("cache list --work-dir nowhere", "nowhere has no store"),
    ],
)
def test_bad_input_is_explained_and_leaves_nothing_behind(tmp_path, monkeypatch, words, message):
    monkeypatch.chdir(tmp_path)
    error = CliRunner().invoke(app, words.split()).exception
    assert isinstance(error, InputError) and message in str(error)
    assert not list(tmp_path.iterdir())


def test_a_recipe_is_not_taken_for_the_revision_that_was_forgotten(tmp_path):
    run = CliRunner().invoke(app, ["test", "pocl", "--work-dir", str(tmp_path)])
    assert (run.exit_code, "Missing argument" in run.stderr) == (2, True)


@pytest.mark.slow
def test_a_work_directory_remembers_a_search_for_a_fix_and_takes_another_probe(project):
    p = project("bad fine ok")
    flags = ["--find", "fix", "--bad", p.commits[0], "--good", "main", "--bad-if", "bad"]
    assert cli_json(*p.arguments(*flags))[1]["culprit"] == p.commits[1]
    _, result = cli_json("bisect", "--work-dir", p.work, "--run", 'grep ok "$PREFIX/state"')
    assert (result["find"], result["culprit"]) == ("fix", p.commits[2])


def test_a_patch_that_is_not_there_is_named(project):
    p = project("ok")
    run = cli("test", *p.arguments("main", "--patch", p.root / "lost.patch"))
    assert (run.returncode, "lost.patch: No such file" in run.stderr) == (2, True)
