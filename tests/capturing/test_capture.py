"""From an application to the launch that goes wrong, on real drivers."""

import json
import os
import shlex
import shutil
import subprocess
import tarfile
from pathlib import Path
from unittest.mock import Mock

import pytest
import yaml
from hypothesis import example, given, settings
from hypothesis import strategies as st

import bisector
from benchmarks import generated_applications
from bisector import Kind
from bisector.capturing.arguments import argument_settings
from bisector.capturing.bisection import FORMAT, StoredCapture
from bisector.capturing.bulk_replay import BulkReplay
from bisector.capturing.installed import CapturedOn, captured_on
from bisector.capturing.layer_records import Buffer
from bisector.capturing.result import describe_capture
from bisector.capturing.trace import Blobs, CannotReplay, State
from bisector.demo import write_demo
from bisector.demo.cases import Edit
from bisector.demo.history import build_application
from bisector.storage import read_record, write_record
from tests.helpers import (
    OCLGRIND,
    POCL,
    PYTHON,
    VENDORS,
    cli,
    cli_json,
    commit,
    git,
    new_repo,
    teaching_driver,
)

SAMPLES = Path(__file__).parent
pytestmark = pytest.mark.usefixtures("shared_cache")


@pytest.fixture(scope="module")
def launcher(tmp_path_factory):
    program = tmp_path_factory.mktemp("launcher") / "launcher"
    subprocess.run(["cc", SAMPLES / "launcher.c", "-o", program, "-lOpenCL"], check=True)
    return program


@pytest.fixture
def capture(tmp_path, launcher, teaching):
    """Launch kernels in turn on one buffer of floats. The good side defines GOOD."""

    def run(bodies, order, icd=teaching, against="-DGOOD", first="", declared="float", **keys):
        source = "#ifdef GOOD\n#define BAD 0\n#else\n#define BAD 1\n#endif\n"
        source += "#define X ((global float *)x)[get_global_id(0)]\n"
        for name, body in bodies.items():
            source += f"kernel void {name}(global {declared} *x, int n) {{ {body} }}\n"
        (tmp_path / "k.cl").write_text(source)
        command = f"{first}{launcher} k.cl {order}"
        application = bisector.typed_probe(command, keys, directory=tmp_path)
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        return bisector.capture(application, icd, str(against), tmp_path / "out")

    return run


@pytest.mark.slow
def test_one_ulp_early_does_not_hide_garbage_later_in_the_same_kernel(capture):
    step = "X += 0.001f; if (BAD && n == 3) X *= 1.0000001f; if (BAD && n == 40) X *= -7;"
    result = capture({"move": step}, "move " * 45)
    assert (result.status, result.launch.index, result.launch.kernel) == ("found", 40, "move")
    assert result.specification.allowed == "no"
    assert [each.index for each in result.others] == [3]


@pytest.mark.slow
def test_a_tolerance_lets_a_rounding_pass(capture):
    bodies = {"move": "X *= 1 + BAD * 1e-7f;"}
    assert capture(bodies, "move").launch.index == 0
    assert capture(bodies, "move", ulps="4").status == "same"


@pytest.mark.slow
def test_floats_that_are_passed_as_bytes_are_compared_as_floats(capture):
    bodies = {"near": "X *= 1 + BAD * 1e-7f;", "far": "X *= 1 + BAD;"}
    result = capture(bodies, "near far", declared="uchar", ulps="4")
    assert (result.launch.kernel, result.others) == ("far", ())
    probe = yaml.safe_load(result.probe.read_text())
    assert (probe["args"]["x"]["buffer"], probe["compare"]) == ("float", {"ulps": 4})


@pytest.mark.slow
def test_a_replay_that_crashes_is_counted_and_the_later_launches_are_still_compared(capture):
    bodies = {
        "first": "X += 1000 * BAD;",
        "picky": "if (!BAD && X > 1000) *(volatile int *)0 = 0;",
        "last": "X += BAD;",
    }
    result = capture(bodies, "first picky last")
    assert (result.launch.index, [each.index for each in result.others]) == (0, [2])
    ((why, count),) = result.not_compared.items()
    assert (why.startswith("on the good side, the replay ends in crash"), count) == (True, 1)
    assert "Other launches that differ:\n  2 last: wrong-result" in describe_capture(result)


@pytest.mark.parametrize(
    ("on_the_bad_side", "reason", "parting"),
    [
        ("./launcher k.cl a", "only the good side launches b", "stops before launch 1, of b"),
        ("./launcher k.cl b", "only the good side launches a", "is of b, in place of a"),
        ("./launcher k.cl", "on the bad side, the application launched no kernel", "launch 0"),
    ],
)
def test_an_application_that_leaves_launches_out_is_not_the_same(
    launcher, teaching, tmp_path, on_the_bad_side, reason, parting
):
    other = shutil.copy(teaching, tmp_path / "libother.so")
    shutil.copy(launcher, tmp_path)
    kernels = (f"kernel void {name}(global float *x, int n) {{ *x += 1; }}\n" for name in "ab")
    (tmp_path / "k.cl").write_text("".join(kernels))
    is_bad = 'grep -rq libother "$OCL_ICD_VENDORS"'
    command = f"if {is_bad}; then {on_the_bad_side}; else ./launcher k.cl a b; fi"
    application = bisector.typed_probe(command, directory=tmp_path)
    result = bisector.capture(application, other, str(teaching), tmp_path / "out")
    assert (result.status, result.reason[: len(reason)]) == ("inconclusive", reason)
    assert parting in describe_capture(result).partition("The application's own calls differ:")[2]


def test_a_spent_budget_is_never_the_same_and_says_how_to_go_on(launcher, teaching, tmp_path):
    (tmp_path / "k.cl").write_text("kernel void f(global float *x, int n) { *x = N; }")
    command = f"OPTIONS=-DN=1 {launcher} k.cl f"
    application = bisector.typed_probe(command, directory=tmp_path)
    result = bisector.capture(application, teaching, "-DN=2", tmp_path / "out", budget=1e-9)
    assert (result.status, result.not_compared) == ("inconclusive", {"the budget ran out": 1})
    assert "The same command goes on from here" in result.notes[-1]


@pytest.mark.parametrize(
    ("options", "probe", "words"),
    [
        ({"host": "test-host"}, None, "run it on the test host, without --host"),
        ({}, "vector-add", "needs an application as the probe"),
    ],
)
def test_what_cannot_be_captured_is_refused_before_any_work(project, options, probe, words):
    p = project("ok bad")
    p.recipe["driver"] = {"library": "lib/libdriver.so"}
    with pytest.raises(bisector.InputError, match=words):
        bisector.bisect_by_capture(p.load(probe=probe), bisector.Options(p.work, **options))
    assert not p.work.exists()


def test_a_launch_that_varies_is_not_blamed_and_hides_nothing(capture):
    noise = "#ifndef __OPENCL_VERSION__\nlong clock(void); X += clock() % 10007;\n#endif\n"
    bodies = {"noise": f"\n{noise}", "scale": "X *= 2 + BAD;"}
    result = capture(bodies, "noise scale")
    assert (result.launch.index, result.others) == (1, ())
    assert result.not_compared == {"its outputs vary from run to run on the good side": 1}


def test_the_same_driver_twice_is_the_same_and_writes_nothing(capture, teaching, tmp_path):
    result = capture({"add": "X += 1;"}, "add add", against=teaching)
    assert (result.status, result.launches, result.probe) == ("same", 2, None)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.cl"]


@pytest.mark.parametrize(
    ("body", "kind", "index"),
    [
        ("if (BAD && n == 2) *(volatile int *)0 = 0;", Kind.CRASH, 2),
        ("while (BAD && *(volatile int *)&n == 1);", Kind.HANG, 1),
        ("int sizes[1 - 2 * BAD];", Kind.COMPILE_ERROR, None),
    ],
)
def test_the_launch_or_the_build_that_the_application_does_not_get_through(
    capture, body, kind, index
):
    result = capture({"f": body}, "f f f f", **({"timeout": "3s"} if kind is Kind.HANG else {}))
    assert (result.symptom.kind, result.launch and result.launch.index) == (kind, index)


def test_the_kernel_that_lost_the_most_time(capture):
    spin = "for (int i = 0; i < 10000 + BAD * 400000; i++) X = 1 / (X + 1);"
    result = capture({"quick": "X += 1;", "spin": spin}, "quick " + "spin " * 30)
    assert (result.launch.symptom.kind, result.launch.kernel) == (Kind.SLOW, "spin")


def test_launches_are_counted_across_child_processes(capture, launcher):
    result = capture({"a": "X += 1;", "b": "X += BAD;"}, "a b", first=f"{launcher} k.cl a a; ")
    assert (result.launch.index, result.launches) == (3, 4)


@pytest.mark.slow
def test_a_cached_binary_is_refused_and_one_from_this_run_is_traced(capture, tmp_path):
    for _ in range(2):
        result = capture({"f": "X += BAD;"}, "f", icd=POCL, first="CACHE=cached.bin ")
        assert (result.status, (tmp_path / "cached.bin").exists()) == ("found", True)


def test_another_answer_and_an_error_are_named_where_the_host_parts(capture, teaching, tmp_path):
    smaller = teaching_driver(tmp_path / "d", Edit("", "driver.h", "(16 * MIB)", "16"))
    result = capture({"f": "X += 1;"}, "f", icd=smaller, against=teaching)
    assert result.status == "inconclusive"
    assert result.divergence[0].startswith("clCreateBuffer returns error -61 after 0 launches")
    assert "CL_DEVICE_MAX_MEM_ALLOC_SIZE is 16, and 16777216 on the good side" in result.divergence


def test_an_application_that_launches_nothing(capture):
    result = capture({"f": ""}, "")
    assert (result.status, "launched no kernel" in result.reason) == ("inconclusive", True)


@settings(max_examples=3)
@given(st.integers(0, 999), st.integers(-3, 5))
@example(5, -1)
def test_with_random_data_one_wrong_launch_is_found_and_none_is_the_same(seed, wrong):
    result = generated_applications.captured(seed, wrong)
    index = result.launch.index if result.launch else -1
    assert (result.status, index) == (("found", wrong) if wrong >= 0 else ("same", -1))
    assert result.compared == result.launches == 6


def test_what_a_kernel_prints_is_compared(capture):
    bodies = {"say": 'if (!get_global_id(0)) printf("round %d\\n", BAD && n == 1 ? 7 : n);'}
    result = capture(bodies, "say say", icd=OCLGRIND)
    assert (result.launch.index, "round 7" in result.symptom.detail) == (1, True)


def test_a_line_that_the_application_prints_counts_only_if_it_is_steady(capture):
    assert capture({"f": "X += 1;"}, "f", first="od -N8 -An /dev/urandom; ").status == "same"


def test_a_replay_generates_no_code_for_a_kernel_that_was_not_launched(capture):
    crashes_the_code_generator = "k" * 301
    result = capture({"f": "X += BAD;", crashes_the_code_generator: "X = 0;"}, "f", icd=POCL)
    assert (result.status, result.not_compared) == ("found", {})


def test_nans_that_differ_in_payload_are_equal(capture):
    assert capture({"f": "*(global int *)&X = 0x7fc00000 + BAD;"}, "f").status == "same"


def test_a_variable_that_a_replay_would_lack_is_named(capture):
    bodies = {"f": "static global int count; if (!get_global_id(0)) X = count++ == 1 && BAD;"}
    result = capture(bodies, "f f", icd=OCLGRIND, first="OPTIONS=-cl-std=CL2.0 ")
    assert result.not_compared == {"its variable count is not carried between launches": 1}


def test_a_launch_whose_outputs_could_not_be_read_is_not_cleared_by_a_replay(tmp_path):
    """Its inputs were kept before it ran, and a replay would have nothing to differ from."""
    trace = Mock(saved={0: "blob"}, launches={"state": [State.UNREADABLE]}, folder=tmp_path)
    assert BulkReplay(Mock(), Mock(), Mock(), Mock(), Mock()).run(trace) == []


def test_a_call_that_the_layer_cannot_follow_is_counted(capture):
    result = capture({"f": "X += 1;"}, "f", icd=POCL, first="EXTENSION=clSetContentSizeBufferPoCL ")
    assert (result.status, result.compared) == ("inconclusive", 1)
    assert "cannot follow clSetContentSizeBufferPoCL, of which it saw 1 call" in result.reason


@pytest.mark.slow
def test_a_callback_that_launches_does_not_stop_rusticl(capture, monkeypatch):
    monkeypatch.setenv("RUSTICL_ENABLE", "llvmpipe")
    monkeypatch.setenv("LP_CL", "1")
    result = capture(
        {"f": "X += BAD;"}, "f", icd=VENDORS / "rusticl.icd", first="CALLBACK=1 ", timeout="30s"
    )
    assert (result.status, result.application["bad"].passed) == ("found", True)


def test_a_capture_that_was_killed_goes_on_and_leaves_nothing(
    launcher, teaching, tmp_path, monkeypatch
):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path.with_name("own-cache")))
    (tmp_path / "k.cl").write_text("kernel void f(global float *x, int n) { *x = n; }")
    harness = "$(cut -d' ' -f4 /proc/$PPID/stat)"
    script = f"echo >> runs; [ $(wc -l < runs) = 2 ] && kill -9 {harness}; {launcher} k.cl f"
    words = [
        "capture",
        "--run",
        script,
        "--icd",
        teaching,
        "--against",
        "-DGOOD",
        "--output",
        "out",
    ]
    assert [cli(*words, cwd=tmp_path).returncode for _ in range(2)] == [-9, 1]
    assert (tmp_path / "runs").read_text() == "\n" * 3
    assert sorted(path.name for path in tmp_path.iterdir()) == ["k.cl", "runs"]
    assert not list(Path(os.environ["XDG_CACHE_HOME"]).glob("bisect-driver/captures/*"))


def python_application(name, output, icd=OCLGRIND):
    command = f"{PYTHON} {SAMPLES / 'application.py'} {name}"
    return cli_json(
        "capture", "--run", command, "--icd", icd, "--against", "-DGOOD", "--output", output
    )


@pytest.mark.parametrize(("name", "kernel"), [("memory", "every"), ("images", "shade")])
def test_what_a_launch_can_have_reaches_a_c_program(tmp_path, name, kernel):
    code, result = python_application(name, tmp_path / "out")
    assert (code, result["launch"]["index"], result["launch"]["kernel"]) == (0, 0, kernel)
    args = yaml.safe_load(Path(result["probe"]).read_text())["args"]
    if name == "memory":
        assert (args["part"]["within"], args["part"]["offset"]) == ("whole", 1024)
        assert (args["lone"]["offset"], args["host"]["align"], args["p"]["scalar"]) == (
            2048,
            4,
            "pair",
        )
    else:
        assert (args["in"]["format"], args["in"]["shape"]) == (["bgra", "unorm-int8"], "array")

    archive = tmp_path / "b.tar.gz"
    run = cli(
        "bundle",
        result["probe"],
        "--icd",
        OCLGRIND,
        "--output",
        archive,
        "--work-dir",
        tmp_path / "w",
    )
    assert "holds the application's source and data" in run.stdout + run.stderr
    with tarfile.open(archive) as bundle:
        bundle.extractall(tmp_path)
    # The expected values are the good side's, which the program's own check must reproduce.
    source = tmp_path / "b" / ("kernel.cl" if name == "memory" else "linked1.cl")
    script = f"cc repro.c -o repro -lOpenCL && OCL_ICD_VENDORS={OCLGRIND} ./repro"
    assert subprocess.run(script, shell=True, cwd=tmp_path / "b").returncode == 1
    source.write_text(f"#define GOOD\n{source.read_text()}")
    assert subprocess.run(script, shell=True, cwd=tmp_path / "b").returncode == 0


def test_a_launch_behind_a_user_event_is_recorded(tmp_path):
    assert python_application("gated", tmp_path / "out")[1]["launch"]["kernel"] == "late"


def test_shared_virtual_memory_is_named_and_not_replayed(tmp_path):
    code, result = python_application("svm", tmp_path / "out", POCL)
    assert (code, result["status"]) == (1, "inconclusive")
    assert "since it uses shared virtual memory" in result["notes"][0]


def part_of_a_buffer(offset, size, flags=0):
    keys = {"host": 0, "allocation": 1, "contents": "0" * 16}
    return Buffer(kind="buffer", offset=offset, size=size, flags=flags, **keys)


def test_buffers_that_overlap_in_part_are_replayed_only_if_nothing_writes_them(tmp_path):
    (tmp_path / ("0" * 16)).write_bytes(bytes(64))
    read_only = 4
    first, second = part_of_a_buffer(0, 64, read_only), part_of_a_buffer(32, 64, read_only)
    args = argument_settings([first, second], None, Blobs(tmp_path))
    assert [("file" in each, each["role"]) for each in args.values()] == [(True, "in")] * 2
    with pytest.raises(CannotReplay, match="share a part of their memory"):
        argument_settings([first, part_of_a_buffer(32, 64)], None, Blobs(tmp_path))


def test_a_folder_with_files_is_refused(tmp_path):
    (tmp_path / "mine").write_text("")
    run = cli("capture", "--run", "true", "--icd", POCL, "--against", POCL, "--output", tmp_path)
    assert (run.returncode, "not an empty directory" in run.stderr) == (2, True)


def test_a_bisection_uses_the_replay_and_the_application_confirms_it(tmp_path):
    recipe = write_demo("application", tmp_path / "demo")
    build_application(tmp_path / "app")
    counting = f"echo >> {tmp_path}/runs; {tmp_path}/app"
    arguments = [recipe, "--run", counting, "--capture", "--work-dir", tmp_path / "work"]
    arguments += ["--good", "v1.1~12", "--bad", "v1.1~8"]
    _, result = cli_json(*arguments)
    assert result["commits"][result["culprit"]]["subject"] == "Run work-items in batches of 64"
    assert result["capture"]["launch"]["kernel"] == "summarise"
    assert len((tmp_path / "runs").read_text()) <= 6
    assert cli_json(*arguments)[1]["builds"] == 0
    report = cli("report", recipe, "--work-dir", tmp_path / "work").stdout
    assert "launch 40, of summarise" in report

    stored = json.loads((tmp_path / "work/captured/capture.json").read_text())
    assert (stored["format"], stored["capture"]) == (1, result["capture"])


@pytest.mark.slow
def test_an_application_that_passes_at_both_ends_is_bisected_by_its_launch(launcher, tmp_path):
    recipe = write_demo("application", tmp_path / "demo")
    (tmp_path / "k.cl").write_text("kernel void f(global float *x, int n) { *x = 7; }")
    ends = ["--good", "v1.1~10", "--bad", "v1.1~8", "--work-dir", tmp_path / "work"]
    _, result = cli_json(recipe, "--run", f"{launcher} k.cl f", "--capture", *ends, cwd=tmp_path)
    assert result["commits"][result["culprit"]]["subject"] == "Run work-items in batches of 64"
    assert any("its f gives other outputs" in check for check in result["checks"])


@pytest.mark.slow
def test_if_no_launch_differs_the_application_is_the_probe(project, launcher, teaching):
    p = project("ok ok bad")
    (p.root / "k.cl").write_text("kernel void f(global float *x, int n) { *x = n; }")
    p.recipe["build"]["steps"].append(f'cp {teaching} "$PREFIX"')
    p.recipe["driver"] = {"library": teaching.name}
    p.probe["command"] = f"{launcher} k.cl f; {p.probe['command']}"
    result = bisector.bisect_by_capture(p.load(), bisector.Options(p.work))
    assert result.culprit == p.commits[2]
    assert result.notes[0].startswith("The application itself is the probe, since")


@pytest.mark.slow
def test_a_fault_in_a_project_that_follows_is_found_in_that_project(tmp_path):
    """The driver follows a project of notes by date, and every commit of the notes moves it."""
    recipe = write_demo("application", tmp_path / "demo")
    driver, notes = tmp_path / "demo/driver", new_repo(tmp_path / "demo/notes")
    commits = []
    with pytest.MonkeyPatch.context() as patch:
        for behind in (11, 10, 8):
            day = git(driver, "log", "-1", "--format=%ct", f"v1.1~{behind}")
            patch.setenv("GIT_COMMITTER_DATE", f"{int(day) + 60} +0000")
            commits.append(commit(notes, f"Note {behind}", note=str(behind)))
    keys = yaml.safe_load(recipe.read_text())
    keys["stack"] = {"driver": {"repo": "driver", "follow": "main", "build": keys["build"]}}
    keys["source"] = {"repo": "notes", "good": commits[0], "bad": "main"}
    keys["build"] = {"steps": ['cp note "$PREFIX"']}
    recipe.write_text(yaml.safe_dump(keys))
    _, result = cli_json(recipe, "--capture", "--work-dir", tmp_path / "work")
    assert (result["project"], result["culprit"]) == ("driver", git(driver, "rev-parse", "v1.1~9"))
    assert result["capture"]["launch"]["kernel"] == "summarise"
    assert any(check.startswith("The application confirms it") for check in result["checks"])


def test_a_stored_capture_of_format_1_is_read_whole():
    sample = SAMPLES.parent / "formats/capture-1.json"
    stored = read_record(sample, StoredCapture, FORMAT)
    assert stored.capture.to_json().items() >= json.loads(sample.read_text())["capture"].items()


@pytest.mark.slow
def test_if_the_application_disagrees_it_is_the_probe(tmp_path):
    recipe = write_demo("application", tmp_path / "demo")
    repo = tmp_path / "demo/driver"
    # The application ignores the wrong sums, and fails for another reason at the next commit.
    later = git(repo, "rev-parse", "v1.1~7")
    command = f'{tmp_path}/demo/application; ! grep -aq "0[.]2[6-9]" "$PREFIX/lib/libteaching.so"'
    ends = ["--good", "v1.1~10", "--bad", "v1.1~6", "--work-dir", tmp_path / "work"]
    _, result = cli_json(recipe, "--run", command, "--capture", *ends)
    assert result["culprit"] == later
    assert result["notes"][0].startswith("The application itself is the probe, since the replay")


def test_the_next_command_gets_the_drivers_settings(capture, tmp_path, monkeypatch):
    """Like Rusticl, this driver has a device only where a variable asks for one."""
    asks = Edit("", "icd.c", "!(type & 3)", '!(type & 3) || !getenv("RUSTICL_ENABLE")')
    driver = teaching_driver(tmp_path / "d", asks)
    monkeypatch.delenv("RUSTICL_ENABLE", raising=False)
    with monkeypatch.context() as during_the_capture:
        during_the_capture.setenv("RUSTICL_ENABLE", "llvmpipe")
        during_the_capture.setenv("INTEL_TOKEN", "a1b2c3d4e5f6a7b8")
        found = capture({"a": "X += BAD;"}, "a", icd=driver)
    assert "a1b2c3" not in (found.probe.parent / "drivers.json").read_text()
    assert "repro.c" in cli(*shlex.split(found.next_command)[1:], cwd=tmp_path).stdout


def test_a_captured_folder_from_elsewhere_sets_only_the_drivers_settings(tmp_path):
    theirs = {"RUSTICL_ENABLE": "llvmpipe", "BASH_ENV": "x.sh", "LD_PRELOAD": "x.so", "PATH": "."}
    write_record(tmp_path / "drivers.json", CapturedOn("pocl", "rusticl", None, theirs), 1)
    assert captured_on(tmp_path).variables == {"RUSTICL_ENABLE": "llvmpipe"}


@pytest.mark.slow
def test_the_next_command_works_and_the_probe_names_no_folder_of_the_user(capture, tmp_path):
    found = capture(
        {"a": "\n#ifdef CUDA\n#include <math_constants.h>\n#endif\nX += BAD;"},
        "a",
        against="-DGOOD -I /usr",
    )
    assert "-I" not in found.probe.read_text()
    run = cli(*shlex.split(found.next_command)[1:], cwd=tmp_path)
    assert (run.returncode, "repro.c" in run.stdout) == (0, True)
    (found.probe.parent / "drivers.json").unlink()
    assert "is a probe; add --icd" in cli("explain", found.probe).stderr
