import pytest

import bisector
from bisector.probing.against import BuildOptions, OtherDriver, parse_against
from bisector.probing.reference_runner import installed_driver
from tests.helpers import POCL, run_probe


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
