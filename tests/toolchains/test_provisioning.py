"""Toolchains from conda-forge. The package ninja is small enough to keep these quick."""

import errno
import json
import os
import re
import shlex
import shutil
import subprocess
import tarfile

import pytest
import yaml

from bisector import SetupError
from bisector.toolchains.cache import ToolchainCache
from bisector.toolchains.lock import Lock, Package, Request
from tests.helpers import COMMAND, cli, cli_json, commit, fake_tool

OLD, NEW = "ninja 1.11.*", "ninja 1.12.*"
RECORD = 'ninja --version > "$PREFIX/ninja"'


def with_ninja(project, states="ok ok bad"):
    p = project(states)
    p.recipe["build"] |= {"conda": [OLD], "steps": [*p.recipe["build"]["steps"], RECORD]}
    return p


def ninja_changes_at_3(project, states):
    p = with_ninja(project, states)
    p.recipe["build"]["eras"] = [{"when": {"after": p.commits[3]}, "conda": [NEW]}]
    return p


def test_steps_and_probes_get_the_packages_and_the_evidence_has_the_lock(project):
    p = with_ninja(project)
    library = 'test -f "${LD_LIBRARY_PATH%%:*}/libgomp.so.1"'
    p.probe["command"] = (
        f'grep -q ^1.11 "$PREFIX/ninja" && {library} || exit 125; {p.probe["command"]}'
    )
    result = cli_json(*p.arguments())[1]
    assert result["culprit"] == p.commits[2]
    (toolchain,) = result["toolchains"]
    assert toolchain["versions"] == ["ninja 1.11.1"]
    assert any(package.startswith("libgcc ") for package in toolchain["packages"])
    assert cli_json(*p.arguments("--offline"))[1]["builds"] == 0
    assert "ninja 1.11.1" in cli("cache", "list").stdout
    cli("bundle", *p.arguments("--output", p.root / "b.tar.gz"))
    with tarfile.open(p.root / "b.tar.gz") as bundle:
        assert b"ninja 1.11.1" in bundle.extractfile("b/report.md").read()
        locks = json.load(bundle.extractfile("b/toolchains.json"))["locks"]
    assert locks == json.loads((p.work / "toolchains.json").read_text())["locks"]


def test_the_lock_outlives_the_cache_and_a_failed_download_leaves_nothing(project, tmp_path):
    p = with_ninja(project)
    assert p.test(p.commits[0]).symptom.passed
    lock = p.work / "toolchains.json"
    # The request now allows any ninja, and is locked to the old one.
    good = lock.read_text().replace(OLD, "ninja")
    p.recipe["build"]["conda"] = ["ninja"]
    p.probe["command"] = 'grep ^1.11 "$PREFIX/ninja"'
    env = {**os.environ, "XDG_CACHE_HOME": str(tmp_path / "cache")}
    test = ["test", *p.arguments("main")]

    lock.write_text(good.replace("/ninja-1.11.1", "/ninja-0.0.0"))
    run = cli(*test, env=env)
    assert (run.returncode, "cannot fetch ninja" in run.stderr) == (2, True), run.stderr
    assert cli("cache", "list", env=env).stdout == ""

    lock.write_text(good)
    refusal = cli(*test, "--offline", env=env).stderr
    assert re.search(r"would fetch ninja from conda-forge \(\d+ packages, [\d.]+ MB\)", refusal)
    run = cli(*test, env=env)
    assert (run.returncode, "fetching ninja from conda-forge (" in run.stderr) == (0, True)
    assert "ninja 1.11.1" in cli("cache", "list", env=env).stdout
    assert "ninja" not in cli("cache", "prune", env=env).stdout


def test_a_folder_that_cannot_be_removed_does_not_hide_why_the_download_failed(
    monkeypatch, tmp_path
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def still_written_to(path):
        raise OSError(errno.ENOTEMPTY, "Directory not empty")

    def install(directory):
        directory.mkdir()
        monkeypatch.setattr(shutil, "rmtree", still_written_to)
        raise SetupError("no such package")

    cache, lock = ToolchainCache(), Lock(Request(("ninja",)), ())
    with cache.in_use(lock.name), pytest.raises(SetupError, match="no such package"):
        cache.fill(lock, install)
    assert cache.listing() == []


def test_pruning_keeps_the_newest_toolchains_and_those_in_use(monkeypatch, tmp_path):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))

    def install(directory):
        directory.mkdir()
        (directory / "tool").write_bytes(bytes(1000))

    cache = ToolchainCache()
    locks = [Lock(Request(("tool",)), (Package("tool", version, 0, ""),)) for version in "123"]
    for second, lock in enumerate(locks):
        with cache.in_use(lock.name):
            cache.fill(lock, install)
        os.utime(cache.directory / f"{lock.name}.json", (second, second))
    with cache.in_use(locks[0].name):
        assert cache.prune(1500) >= 1000
    assert [cache.has(lock) for lock in locks] == [True, False, True]


def test_a_full_disk_is_no_verdict(project, tmp_path):
    p = with_ninja(project)
    assert p.test(p.commits[0]).symptom.passed
    (small := tmp_path / "small").mkdir()
    sandbox = ["bwrap", "--dev-bind", "/", "/", "--size", "5000000", "--tmpfs", small]
    env = {**os.environ, "XDG_CACHE_HOME": str(small)}
    run = subprocess.run(
        [*sandbox, *COMMAND, *p.arguments()], env=env, capture_output=True, text=True
    )
    assert (run.returncode, "too full" in run.stderr) == (2, True)
    assert p.bisect().culprit == p.commits[2]


@pytest.mark.parametrize(
    ("spec", "flags", "message"),
    [
        ("no-such-package", [], "No candidates were found for no-such-package"),
        ("ninja >=>3", [], "unable to parse"),
        ("other::ninja", [], "only conda-forge is used"),
        ("ninja 1.9.*", ["--offline"], "would fetch ninja 1.9.* from conda-forge"),
    ],
)
def test_what_cannot_be_had_is_a_fault_of_the_set_up(project, spec, flags, message):
    p = project()
    p.recipe["build"]["conda"] = [spec]
    p.path.write_text(yaml.safe_dump(p.recipe))
    run = cli(p.path, "--work-dir", p.work, *flags)
    assert (run.returncode, message in run.stderr, "recipe.yaml:" in run.stderr) == (2, True, True)
    assert not list(p.work.glob("logs/*"))


def test_doctor_shows_the_plan_and_fetches_nothing(project, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    p = ninja_changes_at_3(project, "ok ok ok ok")
    text = cli("doctor", *p.arguments()).stdout
    assert text.index(f"will fetch {OLD}") < text.index(f"will fetch {NEW}")
    assert not (tmp_path / "cache").exists()
    assert not p.work.exists()


@pytest.mark.slow
@pytest.mark.parametrize("find", ["regression", "fix"])
def test_a_fault_that_follows_the_toolchain_blames_no_commit(project, find):
    p = ninja_changes_at_3(project, "ok ok ok ok ok")
    p.probe["command"] = f'grep -q ^1.{"11" if find == "regression" else "12"} "$PREFIX/ninja"'
    ends = {} if find == "regression" else {"good": "main", "bad": p.commits[0]}
    result = p.bisect({"find": find}, **ends)
    assert (result.status, result.culprit, result.candidates) == ("inconclusive", None, ())
    assert "from ninja 1.11.1 to ninja 1.12." in result.reason


def test_a_fault_that_comes_with_the_commit_is_found(project):
    p = ninja_changes_at_3(project, "ok ok ok bad bad")
    result = p.bisect()
    assert result.culprit == p.commits[3]
    assert "It is not the cause" in result.notes[0]
    assert p.bisect().builds == 0


def test_a_fault_that_needs_both_is_put_on_the_commit(project):
    p = ninja_changes_at_3(project, "ok ok ok bad bad")
    p.probe["command"] = f'grep -q ^1.11 "$PREFIX/ninja" || {{ {p.probe["command"]}; }}'
    assert p.bisect().culprit == p.commits[3]


def test_where_no_toolchain_builds_both_nobody_is_blamed(project):
    p = ninja_changes_at_3(project, "ok ok ok bad bad")
    p.recipe["build"]["steps"].append(
        'case $(cat state "$PREFIX/ninja" | xargs) in "ok 1.11"*|"bad 1.12"*) ;; *) exit 1;; esac'
    )
    result = p.bisect()
    assert (result.status, result.culprit) == ("inconclusive", None)
    assert "cannot be told apart" in result.reason


def test_a_stack_searches_a_toolchains_releases(project, tmp_path):
    p = project("ok")
    (tmp_path / "ninja.yaml").write_text(
        "source: {releases: ['1.11', '1.12']}\nbuild: {conda: [ninja $VERSION.*], steps: ['true']}"
    )
    p.recipe["stack"] = {"ninja": {"recipe": "ninja.yaml", "good": "1.11", "bad": "1.12"}}
    p.recipe["build"]["steps"] = [RECORD]
    p.probe["command"] = 'grep -q ^1.11 "$PREFIX/ninja"'
    result = p.bisect()
    assert (result.project, result.culprit) == ("ninja", "1.12")


@pytest.fixture
def compilers(project, tmp_path, monkeypatch):
    """A history that states which versions of `tool` it takes. Versions 1 to 3 are installed."""
    for version in "123":
        fake_tool(tmp_path / "bin", f"tool-{version}", f"echo {version}.0")
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    p = project("ok")
    p.commits = [
        commit(p.repo, "Change", state=state, needs=needs, number=str(n))
        for n, (state, needs) in enumerate(
            [("ok", "1 3"), ("ok", "1 2"), ("bad", "1 3"), ("bad", "2 3")]
        )
    ]
    p.recipe["source"]["good"] = p.commits[0]
    p.recipe["build"]["steps"].append('"$TOOL" > "$PREFIX/tool"')
    p.recipe["build"]["tools"] = {"TOOL": "tool>=$LEAST,<=$NEWEST"}
    p.recipe["build"]["eras"] = [{"when": {"contains": {"needs": r"(?P<LEAST>\d) (?P<NEWEST>\d)"}}}]
    return p


def test_one_installed_tool_builds_the_whole_range_if_one_can(compilers):
    result = compilers.bisect()
    assert result.culprit == compilers.commits[2]
    assert [toolchain.versions for toolchain in result.toolchains] == [("tool-2 2.0",)]
    assert "--toolchain tool-2" in result.repeat_command
    assert cli(*shlex.split(result.repeat_command)[1:]).returncode == 1
    assert "these do: tool-3, tool-2" in cli(*compilers.arguments("--toolchain", "tool-1")).stderr


def test_an_offer_is_fetched_only_where_the_machine_has_nothing_that_fits(project):
    p = project("ok")
    offer = {"tool": "ninja", "versions": ["1.11", "1.12"], "conda": ["ninja $TOOL_VERSION.*"]}
    p.recipe["build"] = {"steps": ['echo "$NINJA" > "$PREFIX/which"'], "toolchains": [offer]}
    p.probe["command"] = 'cat "$PREFIX/which" >&2; false'
    p.recipe["build"]["tools"] = {"NINJA": "ninja>=1"}
    assert p.test().symptom.detail == "exit 1: ninja"
    p.recipe["build"]["machine-check"] = "false"
    assert "/toolchains/conda-" in p.test().symptom.detail


def test_cmake_uses_ccache_for_a_compiler_that_it_finds_in_the_toolchain(project):
    p = with_ninja(project, "ok")
    files = {"CMakeLists.txt": "project(p C)\nadd_library(p p.c)\n", "p.c": "int p;\n"}
    commit(p.repo, "Add a library", **files)
    p.recipe["build"]["steps"] = [
        'cmake -B "$BUILD_DIR" -G Ninja -DCMAKE_C_COMPILER=/usr/bin/cc && ninja -C "$BUILD_DIR"',
        'ccache --print-stats > "$PREFIX/stats"',
    ]
    p.probe["command"] = 'grep -E "^cache_miss\\s+[1-9]" "$PREFIX/stats"'
    assert p.test().symptom.passed
