"""What each shipped recipe chooses for stand-ins of its upstream's commits, on a bare machine."""

import re
import shutil
from pathlib import Path

import pytest

import bisector
from bisector.building.eras import EraMatch
from bisector.building.planner import BuildPlanner, ToolchainRule
from bisector.building.settings import BuildSettings
from bisector.building.target import places
from bisector.history import Repository
from bisector.history.git import Git
from bisector.shipped_files import shipped_recipes
from bisector.toolchains.provisioner import Provisioner
from tests.helpers import git, new_repo

REFUSED = "refused"


def pocl(least, newest):
    return {"cmake/LLVM.cmake": f'"LLVM version between {least} and {newest} required, found"'}


def beignet(minor):
    return {"CMakeLists.txt": f"set (LIBCL_DRIVER_VERSION_MINOR {minor})"}


def mesa(version, *files):
    return {"VERSION": version} | dict.fromkeys(files, "")


def llvm_project(major, cmake="spirv LIBCLC_TARGETS_TO_BUILD"):
    file = "cmake/Modules/LLVMVersion.cmake" if major > 18 else "llvm/CMakeLists.txt"
    return {file: f"set(LLVM_VERSION_MAJOR {major})", "libclc/CMakeLists.txt": cmake}


CLOVER = {"FRONTEND": "clover"}
RADEON = {"FRONTEND": "clover", "GALLIUM": "radeonsi"}
R600 = {"TARGETS": "r600--"}
OLD_LIBCLC = {"configure.py": ""}

TOOLCHAINS = [
    ("pocl", "2017-12-18", pocl("3.7", "5.0"), {}, "conda:5"),
    ("pocl", "2018-09-25", pocl("3.7", "7.0"), {}, "conda:6"),
    ("pocl", "2019-04-04", pocl("4.0", "8.0"), {}, "conda:6"),
    ("pocl", "2019-10-11", pocl("6.0", "9.0"), {}, "conda:9"),
    ("pocl", "2020-07-30", pocl("6.0", "12.0"), {}, "conda:10"),
    ("pocl", "2021-10-12", pocl("6.0", "13.0"), {}, "conda:13"),
    ("pocl", "2021-12-19", pocl("6.0", "14.0"), {}, "conda:13"),
    ("pocl", "2022-09-20", pocl("6.0", "16.0"), {}, "conda:14"),
    ("pocl", "2023-06-02", pocl("10.0", "17.0"), {}, "conda:16"),
    ("pocl", "2023-12-07", pocl("10.0", "18.0"), {}, "conda:17"),
    ("pocl", "2024-06-18", pocl("14.0", "18.0"), {}, "conda:18"),
    ("pocl", "2024-11-22", pocl("14.0", "20.0"), {}, "conda:19"),
    ("pocl", "2025-10-08", pocl("17.0", "21.0"), {}, "conda:21"),
    ("pocl", "2026-01-20", pocl("18.0", "22.0"), {}, "conda:21"),
    ("pocl", "2026-06-23", pocl("18.0", "23.0"), {}, "conda:22"),
    ("beignet", "2014-01-10", beignet(7), {}, REFUSED),
    ("beignet", "2014-11-14", beignet(0), {}, "xenial:3.5"),
    ("beignet", "2016-04-19", beignet(1), {}, "xenial:3.6"),
    ("beignet", "2015-07-31", beignet(2), {}, "xenial:3.6"),
    ("beignet", "2015-12-01", beignet(2), {}, "xenial:3.7"),
    ("beignet", "2016-02-14", beignet(2), {}, "conda:3.8"),
    ("beignet", "2016-08-30", beignet(3), {}, "conda:3.8"),
    ("beignet", "2018-08-20", beignet(4), {}, "conda:3.8"),
    ("mesa", "2013-08-01", mesa("9.3.0-devel", "configure.ac"), RADEON, REFUSED),
    ("mesa", "2015-05-01", mesa("10.6.0-devel", "configure.ac"), RADEON, "xenial:3.6"),
    ("mesa", "2017-11-08", mesa("17.4.0-devel", "configure.ac"), RADEON, "xenial:5.0"),
    ("mesa", "2019-01-16", mesa("19.0.0-devel", "configure.ac"), RADEON, "buster:7"),
    ("mesa", "2019-09-21", mesa("19.3.0-devel"), RADEON, "buster:8"),
    ("mesa", "2020-06-01", mesa("20.2.0-devel"), RADEON, "buster:8"),
    ("mesa", "2020-06-01", mesa("20.2.0-devel"), CLOVER, REFUSED),
    ("mesa", "2020-09-01", mesa("20.3.0-devel"), CLOVER, REFUSED),
    ("mesa", "2020-10-15", mesa("20.3.0-devel"), CLOVER, "bullseye:11"),
    ("mesa", "2021-12-03", mesa("22.0.0-devel"), CLOVER, "bullseye:11"),
    ("mesa", "2021-12-03", mesa("22.0.0-devel"), {}, REFUSED),
    ("mesa", "2022-10-21", mesa("22.3.0-devel"), {}, "bookworm:14"),
    ("mesa", "2023-02-22", mesa("22.3.6"), {}, "bookworm:15"),
    ("mesa", "2023-01-30", mesa("23.1.0-devel"), {}, "bookworm:15"),
    ("mesa", "2023-06-10", mesa("23.2.0-devel"), {}, "bookworm:15"),
    ("mesa", "2023-10-14", mesa("23.3.0-devel"), {}, "trixie:17"),
    ("mesa", "2024-01-06", mesa("24.0.0-devel"), {}, "trixie:17"),
    ("mesa", "2024-05-22", mesa("24.1.0"), {}, "trixie:18"),
    ("mesa", "2024-11-21", mesa("24.3.0"), CLOVER, "trixie:19"),
    ("mesa", "2025-05-28", mesa("25.0.7"), CLOVER, REFUSED),
    ("mesa", "2025-05-28", mesa("25.0.7"), RADEON, "trixie:19"),
    ("mesa", "2025-05-28", mesa("25.1.0"), RADEON, REFUSED),
    ("mesa", "2025-08-06", mesa("25.2.0"), {"FRONTEND": "clover", "GALLIUM": "r600"}, REFUSED),
    ("mesa", "2026-07-29", mesa("26.1.6"), {}, "trixie:19"),
    ("libclc", "2013-06-26", OLD_LIBCLC, R600, REFUSED),
    ("libclc", "2014-06-01", OLD_LIBCLC, R600, "xenial:3.5"),
    ("libclc", "2015-01-06", OLD_LIBCLC, R600, "xenial:3.6"),
    ("libclc", "2015-08-07", OLD_LIBCLC, R600, "xenial:3.7"),
    ("libclc", "2016-02-13", OLD_LIBCLC, R600, "xenial:3.9"),
    ("libclc", "2016-02-13", OLD_LIBCLC, {"TARGETS": "amdgcn-mesa-mesa3d"}, REFUSED),
    ("libclc", "2016-11-11", OLD_LIBCLC, R600, "xenial:4.0"),
    ("libclc", "2018-11-27", OLD_LIBCLC, R600, "conda:6"),
    ("libclc", "2019-09-27", OLD_LIBCLC, {}, REFUSED),
    ("libclc", "2020-10-01", llvm_project(12), {}, "bullseye:11"),
    ("libclc", "2022-11-29", llvm_project(15), {}, "bookworm:15"),
    ("libclc", "2026-06-01", llvm_project(22), {}, "sid:22"),
    ("libclc", "2026-04-01", llvm_project(23, "LLVM_DEFAULT_TARGET_TRIPLE"), {}, REFUSED),
    ("clpeak", "2013-11-28", {"CMakeLists.txt": "cmake_minimum_required(VERSION 2.6)"}, {}, "conda:3.31"),
    ("clpeak", "2026-08-20", {"CMakeLists.txt": "cmake_minimum_required(VERSION 3.20)"}, {}, "conda:3.31"),
]  # fmt: skip


@pytest.fixture
def plan(tmp_path, monkeypatch):
    """Commit a tree on some day, and return the recipe's planner with that commit."""
    (bare := tmp_path / "bin").mkdir()
    for tool in ("git", "env"):
        (bare / tool).symlink_to(shutil.which(tool))
    monkeypatch.setenv("PATH", str(bare))

    def make(name, day, files, variables):
        repo = new_repo(tmp_path / "repo")
        for path, text in files.items():
            (repo / path).parent.mkdir(parents=True, exist_ok=True)
            (repo / path).write_text(text)
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{day} 12:00 +0000")
        git(repo, "add", "-A")
        git(repo, "commit", "-qm", "Stand-in")
        recipe = bisector.load_recipe(name, bisector.Overrides(variables=variables))
        folders = {key: str(path) for key, path in places(tmp_path).items()}
        provisioner = Provisioner(tmp_path, print, offline=True)
        return BuildPlanner(recipe, Repository(Git(repo, {}), name), folders, provisioner), "HEAD"

    return make


@pytest.mark.slow
@pytest.mark.parametrize(("name", "day", "files", "variables", "toolchain"), TOOLCHAINS)
def test_the_toolchain(plan, name, day, files, variables, toolchain):
    planner, commit = plan(name, day, files, variables)
    chosen = REFUSED if planner.refusal(commit) else planner.toolchain(commit, ToolchainRule()).name
    assert chosen == toolchain


STAND_IN = Path(__file__).parents[2] / "benchmarks" / "beignet_stand_in"
UNION, BACK_END = "backend/src/ir/immediate.hpp", "backend/src/llvm/llvm_gen_backend.cpp"


@pytest.mark.parametrize(
    ("paths", "parameter", "patches"),
    [
        ([UNION], "isLoad", ["array-in-union"]),
        ([BACK_END], "isLoad", ["hidden-parameter"]),
        ([BACK_END], "IsLoad", []),
        ([UNION, BACK_END], "isLoad", ["array-in-union", "hidden-parameter"]),
    ],
)
def test_beignet_gets_the_patches_that_apply(plan, tmp_path, paths, parameter, patches):
    files = {path: (STAND_IN / path).read_text().replace("isRead", parameter) for path in paths}
    planner, commit = plan("beignet", "2016-02-14", beignet(2) | files, {})
    chosen = planner.settings(commit).patches(None)
    assert [patch.stem for patch in chosen] == patches
    for patch in chosen:
        git(tmp_path / "repo", "apply", patch)


RENAMED = '"--opencl" "--single-precision-compute"'
OPTIONS = [
    ("mesa", "2020-05-13", mesa("20.2.0-devel"), RADEON, "DISABLED=false"),
    ("mesa", "2023-01-19", mesa("23.1.0-devel"), {}, "DISABLED=disabled"),
    ("mesa", "2015-05-01", mesa("10.6.0", "configure.ac"), RADEON, 'icddir="$PREFIX/'),
    ("libclc", "2016-11-11", OLD_LIBCLC, R600, "python<=2"),
    ("libclc", "2018-11-27", OLD_LIBCLC | {"CMakeLists.txt": ""}, R600, "configure.py"),
    ("libclc", "2019-03-27", OLD_LIBCLC | {"CMakeLists.txt": ""}, R600, "libclc/set-up"),
    ("clpeak", "2020-11-08", {"src/options.cpp": "--compute-sp"}, {}, "COMPUTE=--compute-sp"),
    ("clpeak", "2026-05-01", {"src/options.cpp": '"--opencl"'}, {}, "BACK_END=--opencl"),
    ("clpeak", "2026-05-02", {"src/options.cpp": RENAMED}, {}, "COMPUTE=--single-precision-compute"),
    ("clpeak", "2026-08-20", {"src/common/options.cpp": RENAMED}, {}, "BANDWIDTH=--global-memory-b"),
]  # fmt: skip


@pytest.mark.parametrize(("name", "day", "files", "variables", "option"), OPTIONS)
def test_the_options(plan, name, day, files, variables, option):
    planner, commit = plan(name, day, files, variables)
    settings = planner.settings(commit)
    texts = [f"{key}={value}" for key, value in settings.env({}).items()]
    texts += [*settings.spec.steps, *map(settings.expand, settings.spec.tools.values())]
    assert option in "\n".join(texts)


@pytest.mark.parametrize("name", shipped_recipes())
def test_an_offer_holds_the_version_that_it_is_checked_for(name, tmp_path):
    """Offers are filtered by the bounds, so they must not name another LLVM than they claim."""
    recipe = bisector.load_recipe(name)
    folders = {key: str(path) for key, path in places(tmp_path).items()}
    for number in range(-1, len(recipe.spec.build.eras)):
        spec = BuildSettings(recipe, EraMatch((number,) if number >= 0 else ()), folders).spec
        assert spec.debian is None or not spec.bounds  # It would be fetched whatever they say.
        for offer in spec.toolchains:
            packages = " ".join(offer.conda or offer.debian.packages)
            named = set(
                re.findall(r"(?:llvm|clang)\w*[- ](\$TOOL_VERSION|\d+(?:\.\d+)?)", packages)
            )
            assert named <= {"$TOOL_VERSION"} or named == set(offer.versions)
            assert bool(named) == (offer.tool == "llvm-config")
