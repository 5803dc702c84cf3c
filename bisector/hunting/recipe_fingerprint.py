"""Hash the parts of a recipe that a probe's outcome depends on.

A hunt stores this hash, and compares it with the next night's. So the hash of an unchanged recipe
must be the same in every release, whatever keys and defaults the schemas gain.
"""

from bisector.recipe import Probe
from bisector.recipe.fields import Spec
from bisector.recipe.named import digests
from bisector.recipe.probe_schema import (
    ArgumentSpec,
    CompareSpec,
    ExpectSpec,
    IrSpec,
    MetricSpec,
    OutputSpec,
    ProbeSpec,
)
from bisector.recipe.schema import (
    BuildSpec,
    DebianSpec,
    DriverSpec,
    EraSpec,
    RecipeSpec,
    WhenSpec,
)
from bisector.text import fingerprint

_BUILD: dict[str, object] = {
    "root": "",
    "wrapper": "",
    "debian": None,
    "tools": {},
    "requires": [],
    "env": {},
    "patches": [],
    "timeout": 21600.0,
    "writable": [],
    "files": [],
    "steps": [],
}
_COMPARE: dict[str, object] = {
    "ulps": 0,
    "abs": 0,
    "rel": 0,
    "signed_zeros": None,
    "flush_denormals": False,
}
_WHEN_UNSET: dict[type[Spec], dict[str, object]] = {
    BuildSpec: _BUILD | {"eras": []},
    EraSpec: _BUILD,
    WhenSpec: {"has": None, "missing": None, "contains": {}, "before": None, "after": None},
    DebianSpec: {"mirror": None},
    DriverSpec: {
        "library": None,
        "env": {},
        "device": None,
        "icd": None,
        "ir": [],
        "workarounds": {},
    },
    IrSpec: {"stage": "the driver's dump", "env": {}, "files": None, "convert": None},
    MetricSpec: {"pattern": None},
    CompareSpec: _COMPARE,
    ExpectSpec: {
        "values": {},
        "files": {},
        "numpy": None,
        "printf": None,
        "good": False,
        "options": None,
        "driver": None,
        "device": None,
    },
    OutputSpec: {"reference": None, "type": None},
    ArgumentSpec: {
        "buffer": None,
        "scalar": None,
        "local": None,
        "image": None,
        "sampler": None,
        "count": None,
        "size": None,
        "role": "in",
        "fill": "random",
        "range": None,
        "value": None,
        "file": None,
        "flags": [],
        "align": None,
        "guard": True,
    },
    ProbeSpec: {
        "version": 1,
        "about": None,
        "use": None,
        "command": None,
        "kernel": None,
        "python": None,
        "piglit": None,
        "cts": None,
        "timeout": None,
        "good_if": None,
        "bad_if": None,
        "skip_if": None,
        "must_print": None,
        "metric": None,
        "env": {},
        "files": [],
        "compare": _COMPARE,
        "junit": None,
        "output": None,
        "options": "",
        "needs": [],
        "seed": 0,
        "expect": None,
        "entry": None,
        "compile_only": False,
        "structs": {},
        "args": None,
        "global_": None,
        "local": None,
        "sweep": {},
        "runs": 1,
    },
}
"""What stored hashes hold for a key that the recipe leaves out. Never add to this or change it.

A key that is not listed here is hashed only when the recipe sets it.
"""

_UNHASHED_SOURCE_KEYS = {"repo", "releases", "good", "bad", "branch", "paths"}
"""These choose the commits, and do not change what one commit builds."""


def recipe_fingerprint(spec: RecipeSpec, probe: Probe, variables: dict[str, str]) -> str:
    """Hash the build, the driver, the variables, the probe and the probe's files."""
    parts = [
        _hashed_form(spec.build),
        _hashed_form(spec.driver),
        variables,
        _hashed_form(probe.spec),
        digests(probe.files),
    ]
    if keys := spec.source.model_fields_set - _UNHASHED_SOURCE_KEYS:
        parts.append({key: _hashed_form(getattr(spec.source, key)) for key in keys})
    return fingerprint(parts)


def _hashed_form(value: object) -> object:
    """Turn specs into plain mappings, at any depth."""
    if isinstance(value, Spec):
        given = {key: _hashed_form(getattr(value, key)) for key in value.model_fields_set}
        return _WHEN_UNSET.get(type(value), {}) | given
    if isinstance(value, dict):
        return {key: _hashed_form(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_hashed_form(item) for item in value]
    return value
