"""Stored hunts hold these hashes, so the literal values here are never to be updated."""

import pytest

import bisector
from bisector.hunting.recipe_fingerprint import recipe_fingerprint
from bisector.recipe.schema import SourceSpec

LEAST = """
source: {repo: https://example.org/driver.git}
build: {steps: make}
probes: {one: {command: ./check}}
"""
MOST = """
source: {repo: https://example.org/driver.git, good: v1, branch: main, paths: src}
build:
  steps: [configure, make]
  timeout: 1h
  debian: {suite: bookworm, packages: clang}
  eras:
    - {when: {has: meson.build}, steps: ninja, env: {CC: clang}}
    - {when: {before: v1}, debian: {suite: buster, packages: gcc}}
driver: {library: lib/libcl.so, ir: {env: {DUMP: '1'}}, workarounds: {slow: {OPT: '0'}}}
probes:
  command:
    command: ./check
    metric: {pattern: 'speed (.*)', better: higher}
    output: {file: out}
    compare: {ulps: 2}
  kernel:
    kernel: k.cl
    global: 4
    args: {a: {buffer: int, count: 4, range: [0, 9]}, out: {buffer: int, count: 4, role: out}}
    expect: good
    metric: {better: lower}
"""
KERNEL = "kernel void k(global const int *a, global int *out) { out[0] = a[0]; }"
VARIABLES = {"LLVM": "15", "RECIPE_DIR": "/recipes"}
STORED = [
    (LEAST, "one", "2c6eb5a91177137417e92b064fdf706ca2ed0a4a80d7b356bc255169c3e4d03f"),
    (MOST, "command", "f2c7c1764bf3d7b136abf70dc6f097960d3648a8c98178ff17657621cffc4b63"),
    (MOST, "kernel", "dcbebbceaf0187af142d9a1420ed64afafa71f184904bc2242513b872caed0ca"),
]


def load(folder, text, probe):
    (folder / "k.cl").write_text(KERNEL)
    (folder / "recipe.yaml").write_text(text)
    return bisector.load_recipe(folder / "recipe.yaml", bisector.Overrides(probe=probe))


@pytest.mark.parametrize(("text", "probe", "stored"), STORED, ids=[row[1] for row in STORED])
def test_an_unchanged_recipe_has_the_hash_that_was_stored(tmp_path, text, probe, stored):
    recipe = load(tmp_path, text, probe)
    assert recipe_fingerprint(recipe.spec, recipe.probe, VARIABLES) == stored


def test_a_key_that_a_schema_gains_is_hashed_only_when_it_is_set(tmp_path):
    class LaterSource(SourceSpec):
        gained: str = "its default"

    def with_source(**keys):
        spec = recipe.spec.model_copy(update={"source": LaterSource(**keys)})
        return recipe_fingerprint(spec, recipe.probe, VARIABLES)

    recipe = load(tmp_path, LEAST, "one")
    stored = recipe_fingerprint(recipe.spec, recipe.probe, VARIABLES)
    assert with_source(branch="other") == stored
    assert with_source(gained="set") != stored
