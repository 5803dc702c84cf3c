"""Each of these traps would make a bad build look good."""

import os
import shutil
import subprocess
from pathlib import Path

import pyopencl
import pytest

from bisector import Kind, SetupError, typed_probe
from bisector.demo.cases import Edit
from bisector.probing.attempt import Attempt
from bisector.probing.isolation import Driver
from bisector.probing.prober import Prober
from bisector.process import Limits
from tests.helpers import (
    POCL,
    PYTHON,
    VENDORS,
    cli_json,
    commit,
    run_probe,
    teaching_driver,
    write_probe,
)

LIST = "import pyopencl as cl; assert [p.name for p in cl.get_platforms()] == ['Teaching OpenCL']"


def installing(project, library, more="true"):
    p = project("ok")
    p.recipe["build"]["steps"] = [f'mkdir "$PREFIX/lib"; cp {library} "$PREFIX/lib"; {more}']
    p.recipe["driver"] = {"library": "lib/libteaching.so*"}
    p.recipe["probes"] = {"check": "vector-add"}
    return p


def test_inherited_variables_let_nothing_in(teaching, monkeypatch, tmp_path):
    monkeypatch.setenv("OCL_ICD_FILENAMES", POCL.read_text().strip())
    monkeypatch.setenv("OCL_ICD_VENDORS", "")
    for name in ("OPENCL_LAYERS", "OPENCL_LAYER_PATH", "PYOPENCL_CTX"):
        monkeypatch.setenv(name, "leak")
    assert run_probe("vector-add", teaching).device == "Teaching CPU"
    command = 'test "$(clinfo -l | grep -c Platform)" = 1 && ! env | grep -E "=leak|FILENAMES"'
    run = run_probe(typed_probe(command), teaching)
    assert (run.symptom.kind, run.library) == (Kind.PASS, str(teaching))


def test_an_application_that_spoils_the_vendors_variable_still_gets_the_driver(teaching):
    script = "import pyopencl; (platform,) = pyopencl.get_platforms()"
    command = f"OCL_ICD_VENDORS=$OCL_ICD_VENDORS:/none {PYTHON} -c '{script}'"
    run = run_probe(typed_probe(command), teaching)
    assert (run.symptom.kind, run.library) == (Kind.PASS, str(teaching))


def test_the_builds_own_icd_file_is_not_trusted(project, teaching):
    p = installing(project, teaching, f'mkdir -p "$PREFIX/etc"; cp -r {VENDORS} "$PREFIX/etc"')
    run = p.test(run='grep -x "$PREFIX/lib/libteaching.so" "$OCL_ICD_VENDORS"/*.icd && clinfo -l')
    assert run.symptom.passed
    assert "Portable" not in Path(run.log).read_text()


def test_a_driver_inside_pyopencls_wheel_stays_out(teaching, tmp_path):
    wheel = shutil.copytree(Path(pyopencl.__file__).parent, tmp_path / "pyopencl")
    shutil.copy(POCL, wheel / ".libs")
    (tmp_path / "vendors").mkdir()
    (tmp_path / "vendors" / "t.icd").write_text(f"{teaching}\n")
    env = {**os.environ, "PYTHONPATH": str(tmp_path), "OCL_ICD_VENDORS": str(tmp_path / "vendors")}
    command = f'{PYTHON} -c "{LIST}"'
    assert subprocess.run(command, shell=True, env=env, capture_output=True).returncode == 1
    assert (
        cli_json("probe", "vector-add", "--icd", teaching, env=env)[1]["device"] == "Teaching CPU"
    )
    assert cli_json("probe", "--run", command, "--icd", teaching, env=env)[0] == 0


@pytest.mark.parametrize("probe", ["vector-add", typed_probe("clinfo")], ids=["kernel", "command"])
def test_a_library_that_cannot_load_gives_the_reason(tmp_path, probe):
    edit = Edit("Lose it", "icd.c", "return INVALID_OPERATION;", "extern int lost; return lost;")
    symptom = run_probe(probe, teaching_driver(tmp_path / "driver", edit)).symptom
    assert symptom.kind is Kind.NO_DEVICE
    assert "undefined symbol: lost" in symptom.detail


@pytest.mark.parametrize(
    "command",
    [
        f"OCL_ICD_VENDORS={VENDORS} clinfo -l",
        f"{PYTHON} -c \"import ctypes; ctypes.CDLL('{POCL.read_text().strip()}')\"",
    ],
    ids=["through the loader", "directly"],
)
def test_a_command_on_another_driver_cannot_tell(teaching, command):
    symptom = run_probe(typed_probe(command), teaching).symptom
    assert symptom.kind is Kind.CANNOT_TELL
    assert "libpocl" in symptom.detail


def test_a_driver_may_load_another_itself(tmp_path):
    load = f'extern void *dlopen(); dlopen("{POCL.read_text().strip()}", 1);\n    for (size_t slot'
    library = teaching_driver(tmp_path / "driver", Edit("Wrap", "icd.c", "for (size_t slot", load))
    assert run_probe(typed_probe("clinfo -l"), library).symptom.passed


def test_every_run_has_cold_caches(tmp_path, monkeypatch):
    names = ["XDG_CACHE_HOME", "POCL_CACHE_DIR", "MESA_SHADER_CACHE_DIR", "CUDA_CACHE_PATH"]
    for name in names:
        monkeypatch.setenv(name, str(tmp_path))
    command = " && ".join(f'mkdir "${name}/once"' for name in [*names, "OUTPUT_DIR"])
    assert run_probe(typed_probe(command), repeat=2).symptom.passed
    assert run_probe("vector-add").symptom.passed
    assert {path.name for path in tmp_path.iterdir()} <= {"bisect-driver"}  # its own libraries


def test_options_reach_the_driver_as_written(tmp_path):
    say = 'printf("<%s>\\n", options);\n    int contract'
    library = teaching_driver(tmp_path / "driver", Edit("Say", "compiler.c", "int contract", say))
    options = '-I "a  b"   -DX=1'
    probe = write_probe(tmp_path, "", compile_only=True, options=options, must_print=f"<{options}>")
    assert run_probe(probe, library).symptom.passed


def test_no_device_at_the_good_end_stops_the_run(project, teaching):
    p = installing(project, teaching)
    p.recipe["driver"]["device"] = "Iris"
    assert "no device matches 'Iris' among ['Teaching CPU']" in p.test().symptom.detail
    commit(p.repo, "Next")
    with pytest.raises(SetupError, match="no-device"):
        p.bisect()


def test_a_device_is_chosen_by_name(monkeypatch):
    monkeypatch.setenv("POCL_DEVICES", "basic pthread")
    assert run_probe("device-info", device="PTHREAD").device.startswith("pthread")
    assert run_probe(typed_probe("test $DEVICE_INDEX = 1"), device="pthread").symptom.passed


def test_a_library_from_the_build_directory_is_kept_with_its_build(project, teaching):
    link = (
        'cc -shared -xc /dev/null -o "$BUILD_DIR/libhelp.so"; cc -shared -xc /dev/null -xnone '
        f'-Wl,--no-as-needed "$BUILD_DIR/libhelp.so" {teaching} -o "$PREFIX/lib/libteaching.so"'
    )
    p = installing(project, teaching, link)
    for revision in (p.commits[0], "main", p.commits[0]):
        assert p.test(revision).symptom.passed


def test_the_prefix_stays_first_in_a_probes_own_library_path(project, teaching):
    p = installing(project, teaching)
    command = 'test "$LD_LIBRARY_PATH" = "$PREFIX/lib:/opt/app"'
    p.recipe["probes"] = {"check": {"command": command, "env": {"LD_LIBRARY_PATH": "/opt/app"}}}
    assert p.test().symptom.passed


def test_a_library_beside_the_work_directory_is_noted_and_one_in_it_is_not(tmp_path, teaching):
    inside, beside = tmp_path / "work" / "libin.so", tmp_path / "work-libraries" / "libout.so"
    for library in (inside, beside):
        library.parent.mkdir()
        shutil.copyfile(teaching, library)
    probe = typed_probe(f"LD_PRELOAD={inside}:{beside} /bin/true")
    attempt = Attempt(Driver("none"), Limits(60, 1000), tmp_path / "log", unattended=True)
    loaded = Prober(probe, inside.parent / "run", {}).run(attempt).loaded
    assert (str(inside) in loaded, str(beside) in loaded) == (False, True)
