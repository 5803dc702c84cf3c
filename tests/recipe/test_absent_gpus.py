"""`compile-for` and `measure`, with the teaching driver standing in for a GPU's."""

import subprocess
from pathlib import Path

import pytest
import yaml

import bisector
from bisector.demo import write_demo
from bisector.recipe.absent_gpus import shipped_gpu_files
from tests.helpers import cli, cli_json, git, write_probe

KERNEL = "kernel void k(global float *x) { x[0] = x[1] * x[2] + x[3]; }"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """One of this demo's commits makes a multiplication and an addition into one instruction."""
    folder = tmp_path_factory.mktemp("gpus")
    path = write_demo("precision", folder / "demo")
    recipe = yaml.safe_load(path.read_text())
    stages = recipe["driver"]["ir"]
    gpus = {"gpus": {"toy": {}}, "ir": stages if isinstance(stages, list) else [stages]}
    gpus["measures"] = {"instructions": "fmadd|^<entry_k>"}
    (path.parent / "gpus.yaml").write_text(yaml.safe_dump(gpus))
    recipe["driver"]["absent-gpus"] = "gpus.yaml"
    path.write_text(yaml.safe_dump(recipe))
    (folder / "k.cl").write_text(KERNEL)
    culprit = git(bisector.load_recipe(path).origin, "log", "--format=%H", "--grep=^Contract")
    return [path, "--work-dir", folder / "work", "--compile-for", "toy"], folder, culprit


def test_a_measure_of_the_code_finds_the_commit_and_says_that_no_gpu_ran(demo):
    flags, folder, culprit = demo
    _, result = cli_json(*flags, "--probe", folder / "k.cl", "--measure", "instructions")
    assert result["culprit"] == culprit, result["reason"]
    assert result["symptom"]["detail"] == "instructions: 1 on the good side, and 2 on the bad side"
    assert "No GPU ran it: it was only compiled, for toy." in result["notes"]


def test_an_applications_programs_are_only_compiled_and_a_pattern_judges_their_code(demo):
    flags, folder, culprit = demo
    source = Path(__file__).parents[1] / "capturing/launcher.c"
    subprocess.run(["cc", source, "-o", folder / "launcher", "-lOpenCL"], check=True)
    (folder / "app.cl").write_text(KERNEL.replace("*x)", "*x, int n)"))
    run = ["--capture", "--run", "./launcher app.cl k", "--measure", "instructions"]
    assert cli_json(*flags, *run, cwd=folder)[1]["culprit"] == culprit
    probe = folder / "work/captured/probe.yaml"
    assert (
        cli_json("test", *flags[:1], "main", *flags[1:], "--probe", probe, "--bad-if", "fmadd")[0]
        == 1
    )


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--probe", "vector-add", "--compile-for", "tgllp"], "nothing runs on a GPU that is not"),
        (["--run", "true", "--compile-for", "navi21"], "an application with --capture"),
        (["--probe", "k.cl", "--compile-for", "gfx9999"], "choose from: adlp, bmg"),
        (["--probe", "k.cl", "--compile-for", "dg2", "--measure", "regs"], "registers"),
    ],
)
def test_what_cannot_be_judged_is_refused(tmp_path, flags, words):
    (tmp_path / "k.cl").write_text(KERNEL)
    run = cli("debian", "--set", "PACKAGE=acme", *flags, cwd=tmp_path)
    assert (run.returncode, words in run.stderr) == (2, True), run.stderr


@pytest.mark.parametrize("file", shipped_gpu_files().values(), ids=lambda file: file.stem)
def test_each_shipped_gpu_has_its_assembly_and_all_measures(tmp_path, file):
    gpu = next(iter(yaml.safe_load(file.read_text())["gpus"]))
    for measure in ("size", "instructions", "registers", "spills"):
        probe = bisector.load_probe(write_probe(tmp_path, KERNEL, compile_for=gpu, measure=measure))
        assert (probe.spec.compile_only, probe.stages[-1].stage) == (True, "the assembly")


def test_a_recipes_own_gpu_may_have_capitals_in_its_name(tmp_path):
    (tmp_path / "k.cl").write_text(KERNEL)
    (tmp_path / "gpus.yaml").write_text("gpus: {G52: {}}\nenv: {CHIP: $GPU}")
    (tmp_path / "recipe.yaml").write_text(
        "build: {steps: make}\ndriver: {library: lib.so, absent-gpus: gpus.yaml}\n"
        "probes: {k: {kernel: k.cl, compile-for: G52}}"
    )
    assert bisector.load_recipe(tmp_path / "recipe.yaml").probe.spec.env == {"CHIP": "G52"}


def test_speed_cannot_be_measured_on_an_absent_gpu(tmp_path):
    probe = write_probe(tmp_path, KERNEL, compile_for="dg2", metric={"better": "lower"})
    with pytest.raises(bisector.InputError, match="this probe measures speed"):
        bisector.load_probe(probe)
