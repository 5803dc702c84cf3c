"""A stored build is used for as long as what its steps were seen to use stays the same."""

import shutil
from pathlib import Path

import pytest

from bisector import Options, SetupError
from bisector.building.inputs import Inputs
from bisector.workspace.workspace import open_workspace
from tests.helpers import PYTHON, Project, commit, fake_tool, git, new_repo


def builds(p, revision="main"):
    """Test a commit, and give how many builds that took and what was installed."""
    logs = p.work / "logs"
    for log in logs.glob("build-*"):
        log.unlink()
    p.test(revision)
    return len(list(logs.glob("build-*"))), (p.work / "prefix" / "state").read_text().strip()


def installing(p, script):
    """Give the project a script, out of the recipe's sight, whose output is what is installed."""
    (p.root / "inner.sh").write_text(script)
    (p.root / "build.sh").write_text('. "$RECIPE_DIR/inner.sh" > "$PREFIX/state"')
    p.recipe["build"]["steps"] = ['sh "$RECIPE_DIR/build.sh"']
    return p


@pytest.mark.parametrize(
    "script",
    [
        'cd "$RECIPE_DIR/../elsewhere"; read word < word; echo $word',
        'cat "$RECIPE_DIR"/../elsewhere/w*',
        'ln -sf "$RECIPE_DIR/../elsewhere/word" link; cat link',
    ],
)
def test_a_file_outside_the_recipes_folder_counts_by_its_content(tmp_path, script):
    p = installing(Project(tmp_path / "a recipe", "ok"), script)
    (word := tmp_path / "elsewhere" / "word").parent.mkdir()
    word.write_text("one\n")
    assert builds(p) == (1, "one")
    word.write_text("one\n")
    assert builds(p) == (0, "one")
    word.write_text("two\n")
    assert builds(p) == (1, "two")


@pytest.mark.parametrize("name", ["more/local", "more/*"])
def test_a_file_that_was_looked_for_counts_when_it_appears(project, name):
    p = installing(project("ok"), f'for f in "$RECIPE_DIR"/{name}; do test -e "$f"; done; echo $?')
    (p.root / "more").mkdir()
    assert builds(p) == (1, "1")
    (p.root / "more" / "local").touch()
    assert builds(p) == (1, "0")


def test_what_a_build_writes_or_python_lists_is_no_input(project):
    script = f'cd "$RECIPE_DIR"; echo >> count; {PYTHON} -S step.py; wc -l < count'
    p = installing(project("ok bad"), script)
    (p.root / "step.py").write_text("import keyword")
    assert builds(p) == (1, "1")
    (p.root / "report.html").touch()
    assert builds(p, "main~1") == (1, "2")
    assert builds(p) == (0, "1")


def test_cmake_is_not_continued_after_an_included_toolchain_file_has_changed(project):
    p = project("ok")
    lists = 'project(p NONE)\nfile(WRITE "$ENV{PREFIX}/../build/word" "${WORD}")\n'
    for n in range(3):
        commit(p.repo, "Change", **{"CMakeLists.txt": lists, "number": str(n)})
    (p.root / "toolchain.cmake").write_text("include(${CMAKE_CURRENT_LIST_DIR}/word.cmake)")
    (p.root / "word.cmake").write_text("set(WORD one)")
    configure = 'cmake -B "$BUILD_DIR" --toolchain "$RECIPE_DIR/toolchain.cmake"'
    steps = [f'test -e "$BUILD_DIR/word" || {configure}', 'cat "$BUILD_DIR/word"']
    p.recipe["build"]["steps"] = steps

    def incremental(revision):
        with open_workspace(p.load(), Options(p.work), None) as space:
            build = space.built(space.builds, git(p.repo, "rev-parse", revision), clean=False)
            assert build.inputs_known
            return build.clean, Path(build.log).read_text()[-3:]

    assert [incremental("main~2"), incremental("main~1")] == [(True, "one"), (False, "one")]
    (p.root / "word.cmake").write_text("set(WORD two)")
    assert [incremental("main"), incremental("main~1")] == [(True, "two"), (False, "two")]


@pytest.mark.parametrize("script", ['echo "$BACKEND"', "make -s", "cmake -P show.cmake 2>&1"])
def test_only_the_variables_that_a_build_could_use_count(project, monkeypatch, script):
    p = installing(project("ok"), f"cat ci.yml > /dev/null; {script}")
    files = {"Makefile": "a:\n\techo $(BACKEND)\n", "show.cmake": 'message("$ENV{BACKEND}")'}
    commit(p.repo, "Add files", **files, **{"ci.yml": "$CI_JOB_ID"})
    assert builds(p) == (1, "")
    monkeypatch.setenv("BACKEND", "a-secret")
    assert builds(p) == (1, "a-secret")
    for name in ("SHLVL", "CI_JOB_ID", "SSH_AUTH_SOCK", "TERM", "OLDPWD"):
        monkeypatch.setenv(name, "7")
    monkeypatch.setenv("PATH", str(p.root / "nothing"), prepend=":")
    assert builds(p) == (0, "a-secret")
    stored = [*p.work.glob("store/**/*"), p.work / "build.state"]
    secrets = [f.read_bytes() for f in stored if f.is_file() and b"a-secret" in f.read_bytes()]
    assert secrets == [b"a-secret\n"]  # That is the installed file.


def test_a_program_counts_by_where_the_search_path_leads(project, monkeypatch):
    p = installing(project("ok"), "word-tool")
    for word in ("one", "two"):
        fake_tool(p.root / word, "word-tool", f"echo {word}")
        monkeypatch.setenv("PATH", str(p.root / word), prepend=":")
        assert builds(p) == (1, word)


def test_commits_with_one_tree_are_built_apart_if_a_script_uses_their_name(project):
    p = installing(project("ok"), "echo $COMMIT")
    twin = commit(p.repo, "Change nothing")
    assert [builds(p, "main~1"), builds(p)] == [(1, p.commits[0]), (1, twin)]


def test_a_stack_is_built_again_when_an_input_of_what_it_needs_has_changed(project):
    p = project("ok")
    steps = ['cd "$RECIPE_DIR"; cp word "$PREFIX"']
    p.recipe["stack"] = {"below": {"repo": "repo", "at": "main", "build": {"steps": steps}}}
    p.recipe["build"]["steps"] = ['cp "$PREFIX/word" "$PREFIX/state"']
    for word, count in (("one", 2), ("one", 0), ("two", 2)):
        (p.root / "word").write_text(word)
        assert builds(p) == (count, word)


def test_a_program_with_address_sanitizer_runs_in_a_build(project):
    source = 'int puts(const char *); int main() { puts("ran"); }'
    p = installing(project("ok"), f"echo '{source}' | cc -fsanitize=address -xc - -o a && ./a")
    assert builds(p) == (1, "ran")


def test_a_worker_must_have_had_the_recipes_files_but_not_this_machines_others(tmp_path):
    (own := tmp_path / "config.sh").write_text("a")
    theirs = Inputs({"/usr/include/stdio.h": "another size"}, {"HOME": "another"})
    assert Inputs(files=theirs.files).changed()
    assert Inputs(variables=theirs.variables).changed()
    assert not theirs.from_a_worker(tmp_path).changed()
    with pytest.raises(SetupError, match=r"config\.sh, which its worker .* build\.files"):
        Inputs({str(own): ""}).from_a_worker(tmp_path)


def test_a_build_without_a_submodule_lasts_for_as_long_as_the_outage(project):
    p = installing(project("ok"), "cat sub/word || echo none")
    commit(sub := new_repo(p.root / "sub"), "Start", word="there")
    git(p.repo, "submodule", "add", sub)
    for n in range(2):
        commit(p.repo, "Change", number=str(n))
    shutil.rmtree(p.repo / ".git" / "modules")
    sub.rename(p.root / "down")
    p.recipe["source"] |= {"good": "main~1"}
    p.recipe["build"]["steps"].append('cp number "$PREFIX"')
    p.probe["command"] = 'grep -q 0 "$PREFIX/number"'
    assert p.bisect().builds >= 2
    assert p.bisect().builds == 1
    (p.root / "down").rename(sub)
    assert builds(p) == (1, "there")
