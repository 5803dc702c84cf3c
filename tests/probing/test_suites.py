import pytest

from bisector import InputError, load_probe
from bisector.probing.suites import SUITES
from bisector.recipe.probe_schema import SUITE_FORMATS
from tests.helpers import write_probe


def test_every_format_in_the_schema_has_an_entry():
    assert set(SUITES) == set(SUITE_FORMATS)


@pytest.mark.parametrize("key", ["command", "cts", "piglit"])
def test_a_probe_with_nothing_to_run_is_refused(tmp_path, key):
    with pytest.raises(InputError, match=rf"probe\.yaml:1: `{key}` is empty"):
        load_probe(write_probe(tmp_path, **{key: ""}))
