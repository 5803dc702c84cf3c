"""The driver that a recipe names is found among the installed files, or its lack is explained."""

import pytest

from bisector import InputError
from bisector.testing.built_driver import driver_in_prefix


@pytest.fixture
def driver_among(project):
    p = project("ok")
    p.recipe["vars"] = {"LIBRARY": "lib/*.so", "ICD": ""}

    def find(files, **driver):
        for name, text in files.items():
            (p.root / "prefix" / name).parent.mkdir(parents=True, exist_ok=True)
            (p.root / "prefix" / name).write_text(text)
        p.recipe["driver"] = driver
        return driver_in_prefix(p.load(), {"PREFIX": p.root / "prefix"}, "", {}, None)

    return find


def test_a_library_that_was_not_installed_is_named_with_those_that_were(driver_among):
    missing = driver_among({"lib64/libd.so.1": ""}, library="lib/libd.so*").missing
    assert missing.startswith("the build installed no lib/libd.so*")
    assert missing.endswith("but it has lib64/libd.so.1")


def test_a_pattern_that_matches_two_drivers_is_refused(driver_among):
    with pytest.raises(InputError, match=r"one library, as with --set LIBRARY=lib/libthe_other.so"):
        driver_among({"lib/libd.so": "", "lib/libthe_other.so": ""}, library="$LIBRARY")


def test_an_installed_driver_has_to_be_named(driver_among):
    with pytest.raises(InputError, match="name the driver"):
        driver_among({}, icd="$ICD")


def test_an_icd_file_leads_to_the_builds_own_library(driver_among, tmp_path):
    driver = driver_among({"d.icd": "libd.so\n", "lib/x86/libd.so": ""}, library="d.icd")
    assert driver.library == tmp_path / "prefix/lib/x86/libd.so"


@pytest.mark.parametrize("named", ["libc.so.6", "/bin/sh"])
def test_an_icd_file_never_leads_to_the_systems_library(driver_among, named):
    driver = driver_among({"d.icd": named}, library="d.icd")
    assert (driver.library, "names is not in" in driver.missing) == (None, True)
