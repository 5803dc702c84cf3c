import errno
import os
import shutil
import subprocess
from pathlib import Path

import pytest
from inotify_simple import INotify

import bisector
from bisector import InputError, Kind, SetupError
from bisector.building.reads import commit_weights, files_read
from bisector.process import System
from bisector.workspace.workspace import open_workspace
from tests.helpers import COMMAND, cli_json, commit


def test_what_a_step_gets(project):
    p = project("ok bad")
    p.recipe["vars"] = {"LEVEL": "1"}
    p.recipe["build"]["env"] = {"FLAGS": "-O$LEVEL; $(false)"}
    p.recipe["build"]["steps"] = [
        'test -d "$PREFIX" && test -z "$(ls -A "$PREFIX")" && cd /',
        'test "$PWD" = "$SOURCE_DIR" && test -d "$BUILD_DIR" && test -f "$RECIPE_DIR/recipe.yaml"',
        'echo "$COMMIT $FLAGS $(command -v cc)" > "$PREFIX/state"',
    ]
    run = p.test(variables={"LEVEL": "2"})
    seen = Path(run.log).read_text()
    assert seen == f"{p.commits[1]} -O2; $(false) {p.work}/cache/compilers/cc\n"


def test_a_failed_build_shows_its_command_first_error_and_log(project):
    p = project("ok")
    commit(p.repo, "Break it", **{"a.c": "int f(void) { return first; }\nint g = second;\n"})
    p.recipe["build"]["steps"] = ["cc -c a.c"]
    run = p.test()
    assert run.symptom.kind is Kind.BUILD_FAILED
    assert run.symptom.detail.startswith("`cc -c a.c` exited with 1: a.c:1:")
    assert "first" in run.symptom.detail
    assert "second" in Path(run.log).read_text()


def test_a_build_that_goes_on_has_the_same_error_whichever_target_fails_first(project):
    p = project("ok")
    rules = "rule cc\n  command = sleep $wait; cc -c $in -o $out\n"
    for slow, quick in ("ab", "ba"):
        targets = f"build {slow}.o: cc {slow}.c\n  wait = 0.3\n"
        targets += f"build {quick}.o: cc {quick}.c\n  wait = 0\n"
        files = {"a.c": "int a = first;", "b.c": "int b = second;", "build.ninja": rules + targets}
        commit(p.repo, "Break two files", **files)
        p.recipe["build"]["steps"] = ["ninja -j2"]
        run = p.test()
        assert "first" in run.symptom.detail
        assert "second" in Path(run.log).read_text()


def test_an_error_in_the_middle_of_a_long_log_is_found(project):
    p = project("ok")
    p.recipe["limits"] = {"log": "64K"}
    p.recipe["build"]["steps"] = [
        "seq 100000; printf 'a.c:1: %s: lost\\n' error; seq 100000; false"
    ]
    assert p.test().symptom.detail.endswith("a.c:1: error: lost")


def test_a_failing_build_goes_on(project):
    p = project("ok")
    ninja = "rule fail\n  command = echo $out is broken; false\nbuild a: fail\nbuild b: fail\n"
    make = "all: a b\na b:\n\t@echo $@ is broken; false\n"
    commit(p.repo, "Break two targets", Makefile=make, **{"build.ninja": ninja})
    for step in ("ninja -j1", "make"):
        p.recipe["build"]["steps"] = [step]
        lines = Path(p.test().log).read_text().splitlines()
        assert {"a is broken", "b is broken"} <= set(lines)


def test_an_incremental_build_has_the_origin_of_the_last_clean_one(project):
    p = project("ok ok ok ok")
    with open_workspace(p.load(), bisector.Options(p.work), None) as space:
        origins = [
            space.built(space.builds, each, clean=clean).origin
            for each, clean in zip(p.commits, (True, False, True, False), strict=True)
        ]
    assert origins[0] == origins[1] != origins[2] == origins[3]


def test_a_missing_tool_stops_the_run(project):
    p = project()
    p.recipe["build"]["steps"] = ["no-such-tool"]
    with pytest.raises(SetupError, match="no-such-tool: not found"):
        p.bisect()
    p.recipe["build"]["requires"] = ["cc", "no-such-tool"]
    with pytest.raises(InputError, match=r"recipe\.yaml:\d+: the tool no-such-tool is missing"):
        p.bisect()


def test_builds_write_only_where_they_may(project):
    p = project("ok")
    outside = Path("/var/tmp") / f"bisect-driver-test-{os.getpid()}"
    outside.mkdir()
    try:
        for place in (outside, p.repo):
            p.recipe["build"]["steps"] = [f"touch {place}/written"]
            assert "build.writable" in p.test().symptom.detail
            assert not (place / "written").exists()
        p.recipe["build"] = {"steps": [f"touch {outside}/written"], "writable": [str(outside)]}
        assert p.test().symptom.passed
        assert (outside / "written").exists()
    finally:
        shutil.rmtree(outside)


def test_it_works_without_bubblewrap_ccache_or_gdb(project, tmp_path):
    p = project()
    (tools := tmp_path / "tools").mkdir()
    for tool in ("git", "env", "cp", "cat", "grep"):
        (tools / tool).symlink_to(shutil.which(tool))
    code, result = cli_json(*p.arguments(), env={**os.environ, "PATH": str(tools)})
    assert (code, result["culprit"]) == (0, p.commits[5])


def test_the_store_serves_another_probe_but_not_another_script(project, tmp_path):
    p = project()
    (script := tmp_path / "build.sh").write_text('cp state number "$PREFIX"\n')
    p.recipe["build"]["steps"] = ['sh "$RECIPE_DIR/build.sh"']
    assert p.bisect().builds > 0
    (tmp_path / "unrelated").touch()
    other = p.bisect(run='grep -q ok "$PREFIX/state"')
    assert (other.culprit, other.builds) == (p.commits[5], 0)
    script.write_text('echo ok > "$PREFIX/state"\n')
    assert p.test().symptom.passed


def test_a_stale_incremental_build_does_not_get_the_blame(project):
    """The build copies `state` only when `number` is even, as if it did not track that file."""
    p = project("ok " * 9 + "bad " * 11)
    p.recipe["build"]["steps"] = [
        'grep -q "[02468]$" number && rm -f "$BUILD_DIR/state"; cp -n state "$BUILD_DIR"; true',
        'cp "$BUILD_DIR/state" number "$PREFIX"',
    ]
    for strategy in ("search", "git"):
        assert p.bisect({"strategy": strategy}).culprit == p.commits[9]
        shutil.rmtree(p.work)


def test_a_failed_incremental_build_is_tried_clean(project):
    p = project()
    p.recipe["build"]["steps"].insert(0, 'mkdir "$BUILD_DIR/once"')
    result = p.bisect()
    assert (result.culprit, result.other_failures) == (p.commits[5], ())


def test_a_probe_that_changes_the_prefix_gets_it_back(project):
    p = project()
    p.probe["command"] = (
        'test ! -e "$PREFIX/litter" || exit 7; grep -q ok "$PREFIX/state"; verdict=$?; '
        'echo no > "$PREFIX/state"; mkdir "$PREFIX/litter"; exit $verdict'
    )
    result = p.bisect({"repeat": 2})
    assert (result.culprit, result.other_failures) == (p.commits[5], ())


def test_a_damaged_store_is_built_again(project):
    p = project()
    p.bisect()
    for stored in (p.work / "store" / "objects").iterdir():
        if stored.stat().st_size < 10:
            stored.write_bytes(b"x" * stored.stat().st_size)
    result = p.bisect(run='grep -q ok "$PREFIX/state"')
    assert (result.culprit, result.builds > 0) == (p.commits[5], True)


def test_a_build_whose_records_are_damaged_is_made_again(project):
    p = project("ok bad")
    p.test(p.commits[0])
    for stored in (p.work / "store" / "objects").iterdir():
        stored.write_text("{}")
    (p.work / "prefix/state").write_text("bad")
    assert p.test(p.commits[0]).symptom.passed


def test_installed_links_are_restored_and_never_written_through(project):
    p = project("ok bad")
    (outside := p.root / "outside").mkdir()
    (outside / "mine").touch()
    p.recipe["build"]["steps"] = [
        'mkdir "$PREFIX/lib"; echo ok > "$PREFIX/lib/ok"; echo bad > "$PREFIX/lib/bad"',
        'ln -s "lib/$(cat state)" "$PREFIX/state"',
    ]
    passed = [p.test(p.commits[n]).symptom.passed for n in (0, 1, 0)]
    assert (passed, os.readlink(p.work / "prefix/state")) == ([True, False, True], "lib/ok")
    shutil.rmtree(p.work / "prefix/lib")
    (p.work / "prefix/lib").symlink_to(outside)
    assert p.test(p.commits[0]).symptom.passed
    assert os.listdir(outside) == ["mine"]


def test_a_build_that_runs_out_of_time_has_failed(project):
    p = project("ok")
    p.recipe["build"] = {"steps": ["sleep 600"], "timeout": "50ms"}
    symptom = p.test().symptom
    assert symptom.kind is Kind.BUILD_FAILED
    assert symptom.detail.startswith("`sleep 600` was not finished after ")


def test_a_missing_writable_path_is_made_as_a_directory(project):
    p = project("ok")
    p.recipe["build"] = {"steps": ['touch "$RECIPE_DIR/new/kept/file"'], "writable": "new/kept"}
    p.test()
    assert (p.root / "new/kept/file").exists()


def test_compilers_that_are_links_to_ccache_leave_the_users_cache_alone(project, monkeypatch):
    p = project("ok")
    (p.root / "links").mkdir()
    (p.root / "links/cc").symlink_to(shutil.which("ccache"))
    monkeypatch.setenv("PATH", f"{p.root / 'links'}:{os.environ['PATH']}")
    monkeypatch.setenv("CCACHE_DIR", str(p.root / "theirs"))
    p.recipe["build"]["steps"].append("echo 'int a;' > a.c; cc -c a.c")
    assert p.test().symptom.passed
    assert not (p.root / "theirs").exists()


@pytest.mark.slow
@pytest.mark.parametrize("file", ["$SOURCE_DIR/state", "$SOURCE_DIR/made", "$BUILD_DIR/made"])
def test_a_probe_that_names_a_tree_gets_that_commits(project, file):
    p = project()
    p.recipe["build"]["steps"] = ['cp state made; cp state "$BUILD_DIR/made"']
    p.probe["command"] = f'grep -q ok "{file}"'
    assert p.bisect().culprit == p.commits[5]
    assert [p.test(p.commits[n]).symptom.passed for n in (4, 5, 4)] == [True, False, True]


def test_a_build_keeps_its_directories_where_they_cannot_be_watched(project, monkeypatch):
    def at_the_limit(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    monkeypatch.setattr(INotify, "add_watch", at_the_limit)
    p = project("ok bad")
    p.recipe["build"]["steps"] = ['cp state "$BUILD_DIR"; echo "$BUILD_DIR" > "$PREFIX/home"']
    p.probe["command"] = 'grep -q ok "$(cat "$PREFIX/home")/state"'
    assert [p.test(p.commits[n]).symptom.passed for n in (0, 1, 0)] == [True, False, True]


def test_other_probes_do_not_get_the_trees(project, monkeypatch):
    monkeypatch.setenv("BUILD_DIR", "/inherited")
    assert project("ok").test(run="! env | grep -E '^(SOURCE|BUILD)_DIR='").symptom.passed


def test_a_link_into_the_build_directory_is_stored_as_its_file(project):
    p = project()
    p.recipe["build"]["steps"] = ['cp state "$BUILD_DIR"; ln -s "$BUILD_DIR/state" "$PREFIX"']
    assert [p.test(p.commits[n]).symptom.passed for n in (4, 5, 4)] == [True, False, True]


@pytest.mark.parametrize("who", ["build", "probe"])
def test_a_full_disk_is_no_fact_about_a_commit(project, tmp_path, who):
    """The failure never mentions the disk, like PoCL's with its cache on a full one."""
    p = project()
    (tmp_path / "full").touch()
    fill = (
        'if ls "$RECIPE_DIR" | grep -qx full && grep -q 5 "$PREFIX/number"; then '
        'cat /dev/zero > "$PREFIX/filler" 2> /dev/null; exit 1; fi'
    )
    if who == "build":
        p.recipe["build"]["steps"].append(fill)
    else:
        p.probe["command"] = f"{fill}; {p.probe['command']}"
    p.work.mkdir()
    small = ["bwrap", "--dev-bind", "/", "/", "--size", str(8 << 20), "--tmpfs", p.work]
    twice = f'"$@"; echo "exit $?"; rm {tmp_path}/full {p.work}/prefix/filler; "$@"'
    command = [*small, "sh", "-c", twice, "sh", *COMMAND, *p.arguments()]
    run = subprocess.run(command, capture_output=True, text=True)
    assert "is full" in run.stderr
    assert run.stdout.startswith(f"exit 2\n{p.commits[5]} is the first bad commit")
    assert "Other failures" not in run.stdout


def test_ninja_tells_which_commits_are_unlikely(tmp_path):
    source, build = tmp_path / "the source", tmp_path / "build"
    (source / "src").mkdir(parents=True)
    build.mkdir()
    (source / "src" / "a.c").write_text('#include "a.h"\n')
    (source / "src" / "a.h").touch()
    (build / "build.ninja").write_text(
        "rule cc\n  command = cc -MD -MF $out.d -c $in -o $out\n  depfile = $out.d\n  deps = gcc\n"
        "build a.o: cc ../the$ source/src/a.c\n"
    )
    subprocess.run(["ninja", "-C", build], check=True, capture_output=True)
    reads = files_read(source, build, ["share/table.txt"], System())
    touched = ["src/a.c", "src/a.h", "data/table.txt", "src/b.h", "docs/manual.md"]
    weights = commit_weights(touched, {name: [name] for name in touched}, reads, [])
    assert list(weights.values()) == [1, 1, 1, 0.3, 0.02]


def test_a_script_counts_even_where_the_recipes_folder_is_writable(project, tmp_path):
    p = project("ok")
    p.recipe["build"] = {"steps": ['sh "$RECIPE_DIR/build.sh"'], "writable": ["."]}
    for state in ("ok", "bad"):
        (tmp_path / "build.sh").write_text(f'echo {state} > "$PREFIX/state"')
        assert p.test().symptom.passed == (state == "ok")


def test_only_incremental_builds_get_precompiled_headers(project):
    p = project("ok")
    library = p.root / "library" / "big"
    library.mkdir(parents=True)
    (library / "one.h").write_text("#pragma once\n#define ONE 1\n")
    (library / "two.h").write_text("#pragma once\n#define TWO 2\n")
    uses_both = "#include <big/one.h>\n#include <big/two.h>\n"
    # main.cc tells whether it was given a header that it does not include.
    main = '#include <big/one.h>\n#include <cstdio>\nint main() {{\n#ifdef TWO\nputs("helped");\n'
    main += '#endif\nputs("{}"); }}\n'
    files = {"a.cc": uses_both, "b.cc": uses_both, "clash.cc": "#include <big/one.h>\nint TWO;\n"}
    p.recipe["source"]["good"] = commit(p.repo, "Start", **files, **{"main.cc": main.format(0)})
    commits = [
        commit(p.repo, "Change", **{"main.cc": main.format(f"{n} {'bad' if n > 4 else 'ok'}")})
        for n in range(1, 9)
    ]
    compile_ = f'c++ -I{library.parent} -c "$SOURCE_DIR/$name.cc" -o $name.o'
    steps = f'cd "$BUILD_DIR"; for name in main clash; do {compile_} || exit; done'
    p.recipe["build"] = {"precompile": "big/", "steps": f'{steps}; c++ main.o -o "$PREFIX/app"'}
    p.probe["command"] = '"$PREFIX/app" | tee /dev/stderr | grep -qv "bad\\|helped"'
    result = p.bisect()
    assert result.culprit == commits[4]
    helped = {step.clean: "helped" in Path(step.example.log).read_text() for step in result.steps}
    assert helped == {True: False, False: True}
    assert not result.other_failures


def test_a_timed_probe_never_gets_an_unoptimised_build(project):
    p = project("ok")
    (p.root / "big").mkdir()
    (p.root / "big" / "one.h").write_text("#pragma once\n")
    text = "#include <big/one.h>\n#ifdef __OPTIMIZE__\nint optimised;\n#endif\nint n = {};\n"
    commits = [commit(p.repo, "Change", **{"a.cc": text.format(n), "b.cc": text}) for n in range(4)]
    step = f'c++ -O2 -I{p.root} -c "$SOURCE_DIR/a.cc" -o "$PREFIX/a.o"'
    p.recipe["build"] = {"precompile": "big/", "steps": step}

    def are_optimised(*commits):
        with open_workspace(p.load(), bisector.Options(p.work), None) as space:
            for each in commits:
                space.built(space.builds, each, clean=False)
                yield b"optimised" in (p.work / "prefix" / "a.o").read_bytes()

    assert list(are_optimised(*commits[:3])) == [True, False, False]
    p.probe["metric"] = {"pattern": r"(\d+)", "better": "lower"}
    assert list(are_optimised(commits[1], commits[3])) == [True, True]


def test_a_compilers_error_is_not_confirmed_by_a_clean_build(project):
    p = project("ok")
    p.recipe["build"]["steps"] = ['cc -c "$SOURCE_DIR/a.c" -o "$PREFIX/a.o"', 'cp state "$PREFIX"']
    sources = ["int a;", "nothing a;", '#include "absent.h"']
    works, wrong, lacking = (commit(p.repo, "Change", **{"a.c": text}) for text in sources)
    with open_workspace(p.load(), bisector.Options(p.work), None) as space:
        made = [space.built(space.builds, each, clean=False) for each in (works, wrong, lacking)]
        assert [(b.clean, bool(b.failure)) for b in made[1:]] == [(False, True), (True, True)]
