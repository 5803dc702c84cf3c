"""A probe keeps the key and the plan that the released version gave it.

A journal files its runs under the key, and explanation.json stores a plan. The values here and in
released/plans.json were computed by the released version, and are never to be brought up to date.
"""

import json
import os
from dataclasses import replace
from pathlib import Path

import pytest

from bisector import load_probe
from bisector.probing.keys import given_settings, probe_key
from bisector.recipe.fields import Spec

SAMPLES = Path(__file__).with_name("released").resolve()
SAMPLE_KEYS = {
    "bare.cl": "ce12ec43cdfb7559",
    "every-argument.yaml": "a6c705a6df4dfed9",
    "python.yaml": "a061e0731f68ddee",
    "command.yaml": "2e96e7af2cfcbccf",
    "piglit.yaml": "1ffce39e38cf5fd9",
    "cts.yaml": "8447d9687a8e54e8",
}


def key_of(probe):
    """The key, free of all that differs between checkouts and machines."""
    probe = replace(probe, directory=Path("/nowhere"))
    return probe_key(probe, {"PREFIX": "/prefix", "RECIPE_DIR": "/recipes"}, [], ["a machine"])[:16]


def plan_of(probe):
    return json.loads(json.dumps(probe.plan).replace(f"{SAMPLES}/", ""))


@pytest.fixture(autouse=True)
def known_variables(monkeypatch):
    monkeypatch.setattr(os, "environ", {"PATH": "/nowhere", "POCL_DEVICES": "basic"})


@pytest.mark.parametrize("name", SAMPLE_KEYS)
def test_a_sample_keeps_its_key(name):
    assert key_of(load_probe(SAMPLES / name)) == SAMPLE_KEYS[name]


@pytest.mark.parametrize("name", SAMPLE_KEYS)
def test_a_sample_keeps_its_plan(name):
    released = json.loads((SAMPLES / "plans.json").read_text())
    assert plan_of(load_probe(SAMPLES / name)) == released[name]


def test_an_unused_new_setting_changes_no_key():
    class Later(Spec):
        good_if: str | None = None
        new_setting: int = 1

    assert given_settings(Later.model_validate({"good-if": "fine"})) == {"good_if": "fine"}
    assert given_settings(Later.model_validate({"new-setting": 2})) == {"new_setting": 2}
