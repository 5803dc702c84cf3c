import os
import re
import shlex
import subprocess
import sys
from pathlib import Path

import pytest
import typer
import yaml

import bisector
from bisector.cli.app import app
from bisector.demo import write_demo
from bisector.recipe.stack import members
from tests.helpers import before_path, git, run_probe

PAGES = [Path("README.md"), *sorted(Path("docs").rglob("*.md"))]
GUIDES = sorted(Path("docs/guides").glob("*.md"))


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", Path(page).read_text(), re.DOTALL)


def examples(language):
    return [text for page in PAGES for text in blocks(page, language)]


RECIPES = [text for text in examples("yaml") if re.search("(?m)^(build|extends):", text)]
COMMANDS = [
    re.split(" [#>|] ", line)[0]
    for text in examples("sh")
    for line in text.splitlines()
    if line.startswith("bisect-driver ")
]


@pytest.mark.parametrize("text", RECIPES)
def test_the_recipes_load(tmp_path, text):
    (tmp_path / "recipe.yaml").write_text(text)
    (tmp_path / "fails.cl").write_text("kernel void f(global int *x) { *x = 1; }")
    recipe = bisector.load_recipe(tmp_path / "recipe.yaml")
    assert all(member.recipe.spec.build.steps for member in members(recipe).values())
    assert all(recipe.with_probe(name).probe.name == name for name in recipe.spec.probes)


@pytest.mark.parametrize("line", COMMANDS)
def test_the_commands_have_only_flags_that_exist(line):
    commands, words = typer.main.get_command(app).commands, shlex.split(line)[1:]
    name, words = (words[0], words[1:]) if words[0] in commands else ("bisect", words)
    assert commands[name].make_context(name, words).params


@pytest.mark.slow
def test_each_way_to_run_a_nightly_hunt_does(project, tmp_path):
    p = project("ok")
    p.recipe["source"]["repo"] = str(p.repo)
    (tmp_path / "hunt/.venv").mkdir(parents=True)
    (tmp_path / "hunt/.venv/bin").symlink_to(Path(sys.executable).parent)
    for folder in (tmp_path, tmp_path / "hunt"):
        (folder / "nightly.yaml").write_text(p.arguments()[0].read_text())
    page = "docs/hunts.md"
    github, gitlab = map(yaml.safe_load, blocks(page, "yaml")[1:])
    commands = [
        blocks(page, "cron")[0].split(maxsplit=5)[5],
        github["jobs"]["hunt"]["steps"][1]["run"],
    ]
    commands += [gitlab["hunt"]["script"][0]]
    commands += re.findall("ExecStart=(.*)", blocks(page, "ini")[0].replace("%h", "$HOME"))
    env = before_path(Path(sys.executable).parent) | {"HOME": str(tmp_path)}
    for command in commands:
        subprocess.run(command, shell=True, cwd=tmp_path, env=env, check=True)
    assert "nothing new" in (tmp_path / "hunt/log").read_text()
    assert (tmp_path / gitlab["hunt"]["artifacts"]["reports"]["junit"]).exists()


def test_each_job_for_merge_requests_judges_the_branch(project, tmp_path):
    p = project("ok ok bad")
    (p.repo / "nightly.yaml").write_text(p.arguments()[0].read_text())
    git(p.repo, "update-ref", "refs/remotes/origin/main", p.commits[0])
    git(p.repo, "checkout", "-q", "--detach")
    env = before_path(Path(sys.executable).parent) | {
        "HOME": str(tmp_path),
        "GITHUB_BASE_REF": "main",
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary"),
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": p.commits[0],
    }
    github, gitlab = map(yaml.safe_load, blocks("docs/guides/nightly.md", "yaml"))
    for command in (github["jobs"]["check"]["steps"][1]["run"], gitlab["check"]["script"][0]):
        assert subprocess.run(command, shell=True, cwd=p.repo, env=env).returncode == 1
    assert p.commits[2][:12] in (tmp_path / "summary").read_text()
    assert "<failure" in (p.repo / gitlab["check"]["artifacts"]["reports"]["junit"]).read_text()


def test_the_apis_example_runs(project, tmp_path):
    p = project()
    p.load()
    git(p.repo, "tag", "v1.0", p.commits[0])
    git(p.repo, "tag", "v1.1")
    command = [sys.executable, "-c", *blocks("docs/api.md", "python")]
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path)}
    output = subprocess.check_output(command, cwd=tmp_path, env=env, text=True)
    assert f"found {p.commits[5]} failed" in output
    assert output.endswith("confirmed True\n")


def test_the_probes_run(tmp_path):
    (tmp_path / "kernel.yaml").write_text(*blocks("docs/probes.md", "yaml"))
    (tmp_path / "scale.cl").write_text(
        "kernel void scale(global const float *x, global float *y, float factor)\n"
        "{ y[get_global_id(0)] = factor * x[get_global_id(0)]; }"
    )
    (tmp_path / "scale.py").write_text("def expected(x, factor): return factor * x")
    (tmp_path / "api.py").write_text(*blocks("docs/probes.md", "python"))
    (tmp_path / "python.yaml").write_text("python: api.py")
    assert all(run_probe(tmp_path / f"{name}.yaml").symptom.passed for name in ("kernel", "python"))


def as_pattern(shown):
    """`[...]` stands for any text, and a line that gives a cost or a confidence may differ."""
    varying = r"(?m)^.*(?:\d+ (?:probe )?runs? |Confidence: ).*$"
    pieces = re.sub(varying, "[...]", shown).split("[...]")
    return ".*".join(re.escape(piece.strip("\n")) for piece in pieces) + "\n*"


@pytest.mark.slow
@pytest.mark.parametrize("guide", GUIDES, ids=str)
def test_a_guide_prints_what_it_shows(guide, tmp_path):
    # Every guide starts with the demo for the sake of its files. The demo has tests of its own.
    demo = "bisect-driver demo --work-dir demo\n"
    assert blocks(guide, "sh")[0].startswith(demo)
    write_demo("vector-add", tmp_path / "demo/demo-vector-add")
    env = before_path(Path(sys.executable).parent)
    steps = re.findall(r"```sh\n(.*?)```(?:\n\n```text\n(.*?)```)?", guide.read_text(), re.DOTALL)
    for commands, shown in steps:
        script = commands.removeprefix(demo)
        run = subprocess.run(
            script, shell=True, cwd=tmp_path, env=env, capture_output=True, text=True
        )
        printed = run.stdout.replace(str(tmp_path), "/home/me")
        assert re.fullmatch(as_pattern(shown), printed, re.DOTALL), printed + run.stderr
        assert shown or run.returncode == 0, run.stderr


@pytest.mark.parametrize("page", PAGES, ids=str)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\(([^)#:]*)#?([^):]*)\)", page.read_text()):
        text = (page.parent / file if file else page).read_text(errors="replace")
        headings = re.findall(r"^#+ (.*)", text.lower(), re.MULTILINE)
        assert not anchor or anchor in [
            re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings
        ]
