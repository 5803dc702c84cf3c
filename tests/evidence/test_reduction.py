"""The steps of a reduction that need no device, on a plan as the released version stored it."""

import json
from pathlib import Path

import pytest

from bisector import load_probe
from bisector.evidence.probe_file import write_probe_file
from bisector.evidence.sizes import fewer_items, smaller_buffers

SAMPLES = Path(__file__).parents[1] / "probing" / "released"


@pytest.fixture
def plan():
    return json.loads((SAMPLES / "plans.json").read_text())["every-argument.yaml"]


def test_a_stored_plan_becomes_a_probe_file_with_the_same_arguments(plan, tmp_path, monkeypatch):
    monkeypatch.chdir(SAMPLES)
    source = Path("every-argument.cl").read_bytes()
    written = write_probe_file(load_probe("every-argument.yaml"), plan, source, tmp_path)
    (launch,) = load_probe(written).plan["cases"]
    stored = plan["cases"][0]
    del stored["args"][1]["expected"]
    stored["args"][2]["file"] = str(tmp_path / "raw.bin")
    assert launch == stored | {"label": ""}


def test_fewer_work_items_are_still_whole_groups(plan):
    assert [each["global"] for each in fewer_items(plan["cases"][1])] == [[2], [16], [128], [512]]


def test_buffers_shrink_together_first_and_a_file_stays_whole(plan):
    launch = plan["cases"][1] | {"global": [2]}
    counts = [[each["count"] for each in new["args"][:3]] for new in smaller_buffers(launch)]
    assert counts[:4] == [[2, 2, 4], [32, 32, 4], [512, 512, 4], [2, 1024, 4]]
