"""The shipped recipes on small stand-ins. The real sources are in the benchmarks."""

import shutil
from pathlib import Path

import pytest

import bisector
from bisector.demo.cases import CASES
from bisector.demo.history import write_history
from bisector.session.known_regressions import with_a_question
from tests.helpers import POCL, before_path, cli, cli_json, commit, fake_tool, git, new_repo

BEIGNET = """cmake_minimum_required(VERSION 3.5)
project(OCL C)
set (LIBCL_DRIVER_VERSION_MAJOR 1)
set (LIBCL_DRIVER_VERSION_MINOR {minor})
file(GLOB sources src/*.c)
add_library(cl SHARED ${{sources}})
target_compile_options(cl PRIVATE -fvisibility=hidden)
file(WRITE ${{CMAKE_BINARY_DIR}}/llvm ${{LLVM_INSTALL_DIR}})
install(TARGETS cl DESTINATION ${{BEIGNET_INSTALL_DIR}})
install(FILES ${{CMAKE_BINARY_DIR}}/llvm DESTINATION ${{BEIGNET_INSTALL_DIR}})
install(FILES NEWS DESTINATION /etc/OpenCL/vendors RENAME intel-beignet.icd)
"""


def llvms(folder, *versions):
    for version in versions:
        script = f'[ "$1" = --version ] && echo {version}.2 || echo /llvm-{version}'
        fake_tool(folder, f"llvm-config-{version}", script)
    return before_path(folder)


@pytest.fixture
def beignet(tmp_path):
    repo = tmp_path / "beignet"
    repo.mkdir()
    write_history(CASES["allocation"], repo)
    git(repo, "checkout", "-qB", "main", "v1.0")
    commit(repo, "Release 1.0.0", **{"CMakeLists.txt": BEIGNET.format(minor=0)})
    git(repo, "tag", "Release_v1.0.0")
    git(repo, "cherry-pick", "v1.0..v1.1~19")
    git(repo, "tag", "Release_v1.0.1")
    return repo


@pytest.fixture
def without_a_gpu(tmp_path):
    """The stand-in runs on the processor."""
    (tmp_path / "r.yaml").write_text("extends: beignet\ndriver: {gpu: none}")
    return tmp_path / "r.yaml"


@pytest.mark.parametrize(
    ("given", "host", "question"),
    [
        ({}, None, ("precision-assembly", "e529586d", "Release_v1.2.0")),
        ({}, "box", ("allocation", "Release_v1.0.0", "Release_v1.0.1")),
        ({"bad": "master"}, None, ("allocation", "Release_v1.0.0", "master")),
        ({"probe": "compile"}, None, ("compile", "Release_v1.0.0", "Release_v1.0.1")),
    ],
)
def test_beignet_with_no_question_takes_a_regression_that_can_run(given, host, question):
    recipe, events = bisector.load_recipe("beignet", bisector.Overrides(**given)), []
    chosen = with_a_question(recipe, bisector.Options(host=host), events.append)
    assert (chosen.probe.name, chosen.setting("good")[0], chosen.setting("bad")[0]) == question
    assert len(events) == (not given)


def test_a_recipe_with_its_own_probe_does_not_inherit_known_regressions(tmp_path):
    (tmp_path / "mine.yaml").write_text("extends: beignet\nprobes: {mine: vector-add}")
    assert not bisector.load_recipe(tmp_path / "mine.yaml").spec.regressions
    assert "fused-multiply-add" in cli("beignet", "--regression", "fused").stderr


def test_beignet_asks_for_its_gpu_before_it_fetches_anything(tmp_path):
    flags = ["--regression", "large-allocation", "--work-dir", tmp_path / "w"]
    run = cli("recipes/beignet.yaml", *flags, cwd=tmp_path)
    assert (run.returncode, "needs an Intel GPU" in run.stderr) == (2, True)
    assert "--probe compile or --probe precision-assembly" in run.stderr
    assert not (tmp_path / "w").exists()


@pytest.mark.slow
def test_beignet_with_no_flags_bisects_the_allocation_case(beignet, without_a_gpu, tmp_path):
    flags = ["--repo", beignet, "--work-dir", tmp_path / "w"]
    env = llvms(tmp_path / "bin", "3.5")
    result = cli_json(without_a_gpu, *flags, env=env, cwd=tmp_path)[1]
    assert result["commits"][result["culprit"]]["subject"] == "Raise the allocation limit"
    assert not Path("/etc/OpenCL/vendors/intel-beignet.icd").exists()


def test_each_beignet_gets_the_llvm_that_it_takes(beignet, without_a_gpu, tmp_path):
    env = llvms(tmp_path / "bin", "3.4", "3.5", "3.6", "3.8", "3.9")
    flags = ["--repo", beignet]
    flags += ["--run", 'cat "$PREFIX/lib/beignet/llvm" >&2; false']
    for minor, llvm in [(1, "3.6"), (3, "3.9")]:
        commit(beignet, "Next", **{"CMakeLists.txt": BEIGNET.format(minor=minor)})
        test = ["test", without_a_gpu, "main", "--work-dir", tmp_path / llvm]
        detail = cli_json(*test, *flags, env=env)[1]["symptom"]["detail"]
        assert detail.endswith(f"/llvm-{llvm}/")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["beignet", "mesa", "libclc", "pocl"])
def test_doctor_names_a_wrong_llvm(tmp_path, name):
    run = cli("doctor", name, "--set", "LLVM_CONFIG=llvm-config-2.9", env=llvms(tmp_path, "2.9"))
    assert run.returncode == 2
    assert "llvm-config-2.9 is version 2.9.2, and >=" in run.stdout


@pytest.mark.parametrize(
    ("name", "files", "llvm"),
    [
        ("pocl", {"CMakeLists.txt": "set(MAJOR_VERSION 7)\nset(MINOR_VERSION 1)"}, "21.0"),
        ("pocl", {"CMakeLists.txt": "set(MAJOR_VERSION 6)\nset(MINOR_VERSION 0)"}, "18.0"),
        ("mesa", {"VERSION": "23.3.0"}, "17.0"),
        ("mesa", {"VERSION": "24.1.0"}, "18.0"),
    ],
)
def test_the_llvm_goes_by_the_era(tmp_path, name, files, llvm):
    commit(repo := new_repo(tmp_path / "repo"), "Start", **files)
    for tool in ("bison", "flex", "pkg-config", "c++", "meson", "rustc", "bindgen"):
        fake_tool(tmp_path / "bin", tool, "echo 1.99.0")
    env = llvms(tmp_path / "bin", "10.0", "17.0", "18.0", "21.0", "22.0")
    assert f"is llvm-config-{llvm}\n" in cli("doctor", name, "--repo", repo, env=env).stdout


@pytest.mark.slow
def test_clpeak_is_bisected_on_a_fixed_driver(tmp_path):
    """Like clpeak, the stand-in exits 0 when it has nothing to show."""
    repo, cmake = new_repo(tmp_path / "clpeak"), "project(p C)\nadd_executable(clpeak main.c)\n"
    source = '#include <stdlib.h>\nint main(void) {{ system("{}"); return 0; }} /* {} */\n'
    works = f"{shutil.which('clinfo')} -l | grep -c Platform | grep -qx 1 && echo float16 : 2.5"
    commits = [
        commit(repo, "Change", **{"CMakeLists.txt": cmake, "main.c": source.format(text, n)})
        for n, text in enumerate([works, works, "echo error: ambiguous", "echo error: ambiguous"])
    ]
    flags = ["--repo", repo, "--good", commits[0], "--set", f"ICD={POCL}"]
    result = cli_json("clpeak", *flags, "--work-dir", tmp_path / "w")[1]
    assert result["culprit"] == commits[2]
    assert "libpocl" in result["steps"][0]["library"]


@pytest.mark.slow
def test_clpeaks_renamed_flags_are_not_blamed(tmp_path):
    repo, cmake = new_repo(tmp_path / "clpeak"), "project(p C)\nadd_executable(clpeak main.c)\n"
    (repo / "src").mkdir()
    source = """#include <stdio.h>
        #include <string.h>
        int main(int count, char **words) {{
            if (strcmp(words[count - 1], "{0}")) return 255;
            puts("{1}");
        }}"""
    old, new = "--compute-sp", "--single-precision-compute"
    commits = [
        commit(
            repo,
            "Change",
            **{"CMakeLists.txt": cmake, "main.c": source.format(*row), "src/options.cpp": row[0]},
        )
        for row in [(old, "float16 : 2"), (new, "float16 : 2"), (new, "nothing")]
    ]
    flags = ["--repo", repo, "--good", commits[0], "--work-dir", tmp_path / "w"]
    assert cli_json("clpeak", *flags)[1]["culprit"] == commits[2]
