import pytest

import bisector
from bisector.probing.against import BuildOptions, OtherDriver, parse_against
from bisector.probing.keys import probe_key
from bisector.probing.reference_runner import installed_driver
from tests.helpers import POCL, run_probe, write_probe


@pytest.mark.parametrize(
    ("text", "parsed"),
    [
        (None, None),
        ("-cl-opt-disable -DN=1", BuildOptions("-cl-opt-disable -DN=1")),
        ("pocl.icd", OtherDriver("pocl.icd")),
        ("./-odd/libpocl.so", OtherDriver("./-odd/libpocl.so")),
    ],
)
def test_a_leading_dash_means_build_options(text, parsed):
    assert parse_against(text, bisector.load_probe("vector-add")) == parsed


def test_a_command_takes_a_driver_and_no_build_options():
    command = bisector.typed_probe("true")
    assert parse_against("pocl.icd", command) == OtherDriver("pocl.icd")
    with pytest.raises(bisector.InputError, match="build options need a kernel"):
        parse_against("-cl-opt-disable", command)


@pytest.mark.parametrize("spelt_alike", [False, True])
def test_a_command_is_compared_on_two_devices_of_one_driver(monkeypatch, spelt_alike):
    monkeypatch.setenv("POCL_DEVICES", "basic pthread")
    against = str(POCL if spelt_alike else installed_driver(POCL, {}, None).library)
    run = run_probe(bisector.typed_probe("true"), POCL, against=against, device="pthread")
    assert run.symptom.passed
    assert run.device.startswith("pthread")


@pytest.mark.parametrize(
    ("name", "words"),
    [("absent.icd", "name an .icd file or a library"), ("absent.so", "no such file")],
)
def test_a_driver_that_is_not_there_is_bad_input(tmp_path, name, words):
    with pytest.raises(bisector.InputError, match=words):
        run_probe("vector-add", tmp_path / name)


def test_an_icd_file_whose_library_has_gone_has_no_device(tmp_path):
    (tmp_path / "gone.icd").write_text("libgone.so.1")
    symptom = run_probe("vector-add", tmp_path / "gone.icd").symptom
    assert (symptom.kind, "names libgone.so.1" in symptom.detail) == ("no-device", True)


def test_runs_do_not_count_after_an_update_of_the_driver_that_is_the_reference(tmp_path):
    library = tmp_path / "libother.so"
    (tmp_path / "other.icd").write_text(str(library))
    expect = {"driver": str(tmp_path / "other.icd")}
    path = write_probe(tmp_path, "kernel void f(global int *x) { *x = 1; }", expect=expect)
    keys = []
    for content in ("old", "updated"):
        library.write_text(content)
        keys.append(probe_key(bisector.load_probe(path), {}, [], []))
    assert keys[0] != keys[1]
