import json
import os
import re
import subprocess
import venv

import pytest

from bisector import InputError, Options, load_probe
from bisector.demo.cases import CASES
from bisector.evidence.bundle import bundle
from bisector.evidence.case import bisected, installed
from bisector.evidence.reduce import reduce
from tests.helpers import (
    OCLGRIND,
    POCL,
    cli,
    cli_json,
    commit,
    in_a_browser,
    run_probe,
    snapshot,
    teaching_driver,
    write_probe,
)

SUBJECT = "<script>alert(1)</script> ``` [x](http://example.org) @all \x1b[2J"


def unpacked(archive, folder):
    folder.mkdir(exist_ok=True)
    subprocess.run(["tar", "-xf", archive, "-C", folder], check=True)
    return next(folder.iterdir())


def on_drivers(probe, bad, good):
    """Open the case as `--icd` and `--against` do, with the work directory `w` beside the probe."""
    options = Options(probe.parent / "w")
    against = str(good) if good else None
    return installed(load_probe(probe), str(bad), against, None, options, lambda event: None)


def run_program(folder, library):
    """With a compiler and a loader alone."""
    subprocess.run(
        ["cc", "-Wall", "-Werror", "repro.c", "-o", "repro", "-lOpenCL"], cwd=folder, check=True
    )
    env = {"PATH": "/usr/bin:/bin", "OCL_ICD_VENDORS": str(library), "XDG_CACHE_HOME": str(folder)}
    return subprocess.run(["./repro"], cwd=folder, env=env, capture_output=True, text=True)


def test_markup_stays_text_and_nothing_private_is_published(project, tmp_path):
    p = project("ok ok")
    culprit = commit(p.repo, SUBJECT, state="bad <img src=x onerror=alert(2)>\n")
    commit(p.repo, "Later", number="9")
    (tmp_path / ".env").write_text("export GONE=s3cr3t2")
    p.recipe["vars"] = {"MIRROR": "https://me:h@hunter2@example.org/x"}
    p.probe["command"] = f'. ./.env; env; echo "token $MY_TOKEN in $HOME/x"; {p.probe["command"]}'
    env = {
        **os.environ,
        "HOME": str(tmp_path),
        "MY_TOKEN": "s3cr3t",
        "PLAIN": "mine",
        "DEPLOY_KEY": "head\nkeybody",
        "LP_CL": "1",
    }
    assert cli(*p.arguments(), env=env).returncode == 0
    assert cli("bundle", *p.arguments("--output", tmp_path / "b.tar.gz"), env=env).returncode == 0
    folder = unpacked(tmp_path / "b.tar.gz", tmp_path / "out")
    texts = {f.name: f.read_text() for f in folder.rglob("*") if f.is_file()}
    assert {"recipe.yaml", "bisect.log", "environment.txt"} <= texts.keys()
    for private in ("hunter2", "s3cr3t", "keybody", "PLAIN=", str(tmp_path), "\x1b"):
        assert [name for name, text in texts.items() if private in text] == []
    assert "LP_CL: 1" in texts["environment.txt"]
    assert f'\n````\nFixes: {culprit[:12]} ("{SUBJECT[:-4]}")\n````\n' in texts["report.md"]
    with in_a_browser(folder / "report.html") as page:
        assert page.locator("h1").inner_text() == SUBJECT[:-5]
        assert "<img src=x onerror=alert(2)>" in page.locator("details[open]").inner_text()
        assert page.locator("#range circle").count() == 4


@pytest.mark.parametrize(
    ("states", "flags", "words"),
    [
        ("ok broken bad", [], "one of 2"),
        ("ok ok", [], "Not reproduced"),
        ("bad bad", [], "No good commit"),
        ("ok ok bad", ["--budget", "1ms"], "ran out"),
        (
            "ok ok bad",
            ["--run", "kill -9 $(cut -d' ' -f4 /proc/$PPID/stat); sleep 9"],
            "not finished",
        ),
    ],
)
def test_every_ending_has_a_report(project, states, flags, words):
    p = project(states)
    cli(*p.arguments(*flags))
    files = [p.root / "r.md", p.root / "r.html"]
    assert cli("report", *p.arguments("--markdown", files[0], "--html", files[1])).returncode == 0
    assert all(words in file.read_text() and "Fixes:" not in file.read_text() for file in files)


def test_a_report_rounds_the_confidence_down_as_the_terminal_does(project):
    p = project("ok bad")
    cli(*p.arguments())
    ending = json.loads((p.work / "ending.json").read_text())
    ending["result"]["confidence"] = 0.9949
    (p.work / "ending.json").write_text(json.dumps(ending))
    files = [p.root / "r.md", p.root / "r.html"]
    cli("report", *p.arguments("--markdown", files[0], "--html", files[1]))
    assert all("99.4%" in file.read_text() for file in files)


@pytest.fixture(scope="module")
def batching(tmp_path_factory):
    return teaching_driver(tmp_path_factory.mktemp("bad") / "d", CASES["vector-add"].edits[23])


def test_a_bundle_fails_on_the_bad_driver_and_passes_on_the_good(batching, teaching, tmp_path):
    """The tolerance covers a pixel that equals the poison, and no float that was never written."""
    source = """kernel void f(global const float *a, global float *sum, global uchar *pixels) {
        size_t i = get_global_id(0);
        sum[i] = a[i] + a[i];
        pixels[i] = 0xA5;
    }"""
    (tmp_path / "f.py").write_text("def expected(a): return {'sum': a + a, 'pixels': [0xA4] * 87}")
    args = {
        "a": {"buffer": "float", "count": 87, "range": [0, 0.25]},
        "sum": {"buffer": "float", "count": 87, "role": "out"},
        "pixels": {"buffer": "uchar", "count": 87, "role": "out"},
    }
    keys = {"global_": 87, "expect": {"numpy": "f.py"}, "compare": {"abs": 1}}
    probe = write_probe(tmp_path, source, args=args, **keys)
    flags = ["--icd", batching, "--against", teaching, "--work-dir", tmp_path / "w"]
    assert cli_json("bundle", probe, *flags, "--output", tmp_path / "b.tgz")[1]["notes"] == []
    folder = unpacked(tmp_path / "b.tgz", tmp_path / "out")
    bad = run_program(folder, batching)
    assert (bad.returncode, "FAIL: 23 values of sum" in bad.stdout) == (1, True)
    assert run_program(folder, teaching).returncode == 0
    assert run_program(folder, tmp_path / "none.icd").returncode == 2
    assert 'id="wrong"' in (folder / "report.html").read_text()


@pytest.mark.slow
def test_the_program_takes_every_kind_of_argument(tmp_path):
    (tmp_path / "headers").mkdir()
    (tmp_path / "headers/word.h").write_text(
        "#ifdef OTHER\n#define WORD 2\n#else\n#define WORD 1\n#endif\n"
    )
    source = """#include <word.h>
    typedef struct { char tag; float3 at; } item;
    kernel void f(global item *items, local int *spare, read_only image2d_t in, sampler_t how,
                  write_only image2d_t out, global half *small, global long *wide, int2 by) {
        int x = get_global_id(0), y = get_global_id(1), n = 4 * y + x;
        spare[get_local_id(0)] = n + by.y + WORD;
        float4 pixel = read_imagef(in, how, (int2)(x + 1, y));
        write_imagef(out, (int2)(x, y), pixel);
        items[n].at = pixel.xyz / 3;
        vstore_half(pixel.w, n, small);
        wide[n] = spare[get_local_id(0)] * 100000000000L;
    }"""
    args = {
        "items": {"buffer": "item", "count": 16, "role": "inout"},
        "spare": {"local": "int", "count": 2},
        "in": {"image": "float4", "size": [4, 4]},
        "how": {"sampler": "clamp-to-edge"},
        "out": {"image": "float4", "size": [4, 4], "role": "out"},
        "small": {
            "buffer": "half",
            "count": 16,
            "role": "out",
            "flags": "use-host-ptr",
            "align": 4,
        },
        "wide": {"buffer": "long", "count": 16, "role": "out"},
        "by": {"scalar": "int2", "value": [1, 2]},
    }
    keys = {
        "structs": {"item": {"tag": "char", "at": "float3"}},
        "global_": [4, 4],
        "local": [2, 1],
    }
    probe = write_probe(
        tmp_path, source, args=args, options=f"-I {tmp_path}/headers", compare={"ulps": 3}, **keys
    )
    probe.write_text(
        probe.read_text().replace("    at: float3\n    tag: char", "    tag: char\n    at: float3")
    )
    flags = ["--icd", POCL, "--against", "-DOTHER", "--work-dir", tmp_path / "w"]
    assert cli_json("bundle", probe, *flags, "--output", tmp_path / "b.tgz")[1]["notes"] == []
    folder = unpacked(tmp_path / "b.tgz", tmp_path / "out")
    assert "FAIL: 16 values of wide" in run_program(folder, POCL).stdout
    assert str(tmp_path) not in (folder / "repro.c").read_text()
    next(folder.glob("include-*/word.h")).write_text("#define WORD 2\n")
    assert [run_program(folder, icd).returncode for icd in (POCL, OCLGRIND)] == [0, 0]


def test_a_kernel_is_reduced_and_keeps_its_signature(batching, teaching, tmp_path):
    head = "kernel void f(global const int *in, global int *out, int unused)"
    # Each line that could go costs three runs, so there are few. The layout is C-Vise's own.
    body = "  int value = 1;\n  value += in[0];\n  out[get_global_id(0)] = value;\n"
    source = f"int spare(int x) {{ return x; }}\n{head} {{\n{body}}}\n"
    args = {name: {"buffer": "int", "count": 130} for name in ("in", "out")}
    args["unused"] = {"scalar": "int", "value": 1}
    probe = write_probe(tmp_path, source, args=args, global_=130)
    flags = [probe, "--icd", batching, "--against", teaching, "--work-dir", tmp_path / "w"]
    assert "budget" in cli_json("reduce", *flags, "--budget", "1ms")[1]["notes"][0]
    # One case serves both commands, so that the fault's rate is measured only once.
    with on_drivers(probe, batching, teaching) as case:
        found = reduce(case, None)
        bundle(case, tmp_path / "b.tgz")
    kernel = " ".join((tmp_path / "w/reduced/kernel.cl").read_text().split())
    assert (head in kernel, "spare" in kernel, "+=" in kernel) == (True, False, False)
    assert (64 < found.work_items < 128, found.notes) == (True, [])
    assert run_probe(found.probe, batching, against=str(teaching)).symptom.kind == "wrong-result"
    folder = unpacked(tmp_path / "b.tgz", tmp_path / "out") / "reduced"
    assert [run_program(folder, each).returncode for each in (batching, teaching)] == [1, 0]


@pytest.mark.slow
def test_a_reduced_compile_error_keeps_the_options_that_show_it(teaching, tmp_path):
    source = "#if N == 2 && !defined GOOD\n#error two\n#endif\nint spare(void) { return 0; }\n"
    keys = {"compile_only": True, "options": "-DN=$N", "sweep": {"N": [1, 2]}}
    with on_drivers(write_probe(tmp_path, source, **keys), teaching, "-DGOOD") as case:
        found = reduce(case, None)
    assert ("spare" in found.source, found.notes) == (False, [])
    assert run_probe(found.probe, teaching).symptom.kind == "compile-error"


def test_a_reduction_with_no_time_writes_no_probe_of_a_case_that_passes(teaching, tmp_path):
    source = "#if N == 2 && !defined GOOD\n#error two\n#endif\n"
    probe = write_probe(tmp_path, source, compile_only=True, options="-DN=$N", sweep={"N": [1, 2]})
    flags = ["--icd", teaching, "--against", "-DGOOD", "--work-dir", tmp_path / "w"]
    run = cli("reduce", probe, *flags, "--budget", "1ms")
    assert "before it had found the failing case" in run.stderr
    assert not (tmp_path / "w/reduced/probe.yaml").exists()


def test_a_reduction_needs_a_side_that_works_and_a_folder_of_its_own(batching, tmp_path):
    with on_drivers(write_probe(tmp_path, use="vector-add"), batching, None) as case:
        with pytest.raises(InputError, match="nothing to reduce: no side works"):
            reduce(case, None)
        before = snapshot(tmp_path)
        with pytest.raises(InputError, match="is not empty; name a new directory"):
            reduce(case, tmp_path)
        assert snapshot(tmp_path) == before


def test_a_private_file_is_packed_as_it_is_only_if_it_is_asked_for(project, tmp_path):
    p = project("ok bad")
    settings = tmp_path / ".env"
    settings.write_text("MY_TOKEN=public\n")
    p.probe["command"] = f". ./.env; {p.probe['command']}"
    p.bisect()
    with bisected(p.load(), Options(p.work), lambda event: None) as case:
        assert bundle(case, tmp_path / "b.tgz").left_out == {".env": "it is hidden"}
        assert bundle(case, tmp_path / "b.tgz", [settings]).left_out == {}
        with pytest.raises(InputError, match="--include: there is no file"):
            bundle(case, tmp_path / "b.tgz", [tmp_path / "absent"])
        with pytest.raises(InputError, match=r"name it b\.tar\.gz"):
            bundle(case, tmp_path / "b.zip")
    folder = unpacked(tmp_path / "b.tgz", tmp_path / "out")
    assert (folder / "recipe/.env").read_text() == "MY_TOKEN=public\n"


@pytest.mark.slow
def test_a_program_that_would_not_show_the_fault_is_left_out(teaching, tmp_path):
    source = 'kernel void f(global int *x) {\n*x = 1;\n#ifdef LOUD\nprintf("a\\n");\n#endif\n}'
    probe = write_probe(tmp_path, source, args={"x": {"buffer": "int", "count": 1}}, global_=1)
    flags = ["--icd", teaching, "--against", "-DLOUD", "--work-dir", tmp_path / "w"]
    (note,) = cli_json("bundle", probe, *flags, "--output", tmp_path / "b.tgz")[1]["notes"]
    assert "passes on the bad side" in note


def test_a_bundle_says_if_it_names_no_commit_and_offers_no_interpreter(project, tmp_path):
    p = project("ok ok")
    venv.create(p.root / ".venv", symlinks=True)
    p.probe["command"] = ".venv/bin/python -c pass"
    p.bisect()
    printed = cli("bundle", "--work-dir", p.work, "--output", tmp_path / "b.tar.gz").stdout
    assert "It names no commit, since the last search there ended `not-reproduced`" in printed
    assert ".venv" not in printed


def test_a_result_says_which_commits_share_their_runs(project):
    p = project("ok bad bad")
    p.recipe["build"]["steps"] = ['cp state "$PREFIX"']
    culprit, bad_end = (commit[:12] for commit in p.commits[1:])
    evidence = cli(*p.arguments()).stdout.partition(f"bad  {culprit}")[2]
    assert f"it installs the same files as {bad_end}, so they share runs" in evidence


@pytest.mark.slow
def test_the_bundles_recipe_runs_and_the_report_names_the_last_recipe(project, tmp_path):
    p = project()
    (p.root / "check").write_text(p.probe["command"])
    p.probe["command"] = "sh check; true"
    p.recipe["vars"] = {"SIZE": "1", "TOKEN": ""}
    flags = "--bad-if bad --set SIZE=2 --set TOKEN=hunter2 --any-failure"
    cli(*p.arguments(*flags.split()))
    cli("bundle", *p.arguments("--output", tmp_path / "b.tgz"))
    folder = unpacked(tmp_path / "b.tgz", tmp_path / "out")
    (command,) = re.findall("    bisect-driver (.*)", (folder / "README.txt").read_text())
    assert command.endswith(flags.replace("hunter2", '"$TOKEN"'))
    command = command.replace("CLONE", str(p.repo)).replace('"$TOKEN"', "hunter2")
    words = [*command.split(), "--work-dir", p.work]
    assert cli_json(*words, cwd=folder)[1]["culprit"] == p.commits[5]
    assert cli(*words, "--run", "true", cwd=folder).returncode == 1
    report = cli("report", *p.arguments(*flags.removesuffix("--any-failure").split()))
    assert f"had the recipe {folder}" in " ".join(report.stdout.split())
