import pytest

import bisector
from bisector import InputError, load_recipe


def test_five_lines_on_top_of_a_shipped_recipe(tmp_path):
    path = tmp_path / "pocl.yaml"
    path.write_text(
        "extends: pocl\nvars: {BUILD_TYPE: Debug}\nsource: {repo: ., good: v5.0}\n"
        "probes:\n  mine: barriers\n"
    )
    recipe, shipped = load_recipe(path), load_recipe("pocl")
    assert recipe.spec.build == shipped.spec.build
    assert recipe.spec.vars == shipped.spec.vars | {"BUILD_TYPE": "Debug"}
    assert (recipe.origin, list(recipe.spec.probes)) == (tmp_path, ["mine", "vector-add"])


def test_paths_start_beside_the_file_that_gave_them(project, tmp_path):
    p = project()
    (tmp_path / "build.sh").write_text('cp state "$PREFIX" && test -f "$MINE"')
    p.recipe["build"]["steps"] = ['sh "$RECIPE_DIR/build.sh"']
    p.load()
    (mine := tmp_path / "mine").mkdir()
    (mine / "check.sh").write_text('grep -q ok "$PREFIX/state"')
    (mine / "r.yaml").write_text(
        "extends: ../recipe.yaml\nbuild: {env: {MINE: $RECIPE_DIR/check.sh}}\n"
        "probes: {own: {command: 'sh check.sh && test -f \"$RECIPE_DIR/r.yaml\"'}}\n"
    )
    result = bisector.bisect(load_recipe(mine / "r.yaml"), bisector.Options(p.work))
    assert result.culprit == p.commits[5]


def test_errors_name_the_file_that_has_them(tmp_path):
    (tmp_path / "a.yaml").write_text("extends: b.yaml\n")
    (tmp_path / "b.yaml").write_text("build:\n  steps: make\n  timeout: never\n")
    with pytest.raises(InputError, match=r"b\.yaml:3: build\.timeout"):
        load_recipe(tmp_path / "a.yaml")
    (tmp_path / "b.yaml").write_text("extends: a.yaml\n")
    with pytest.raises(InputError, match="circle"):
        load_recipe(tmp_path / "a.yaml")
